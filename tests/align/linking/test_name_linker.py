import pytest


def find_links(linker, text, **options):
    """Return `(phrase, entity)` pairs, with `~` before an implied entity."""
    mentions = linker.find_mentions(text, **options)
    return [
        (text[start:end], "~" * is_implied + entity) for start, end, entity, is_implied in mentions
    ]


def test_longest_name_is_linked(create_linker):
    linker = create_linker("York", "New York", "New York City")
    assert find_links(linker, "from New York City to York, not New York") == [
        ("New York City", "New York City"),
        ("York", "York"),
        ("New York", "New York"),
    ]


def test_names_and_aliases_link_to_labels(create_linker):
    linker = create_linker(
        "Q1",
        "Q2",
        "Marie_Curie",
        names={"Q1": "Georgia (country)", "Q2": "United States"},
        aliases=[("Q2", "US"), ("Q9", "and then")],
    )
    assert find_links(linker, "Marie Curie saw Georgia and then the US, not Q1") == [
        ("Marie Curie", "Marie_Curie"),
        ("Georgia", "Q1"),
        ("US", "Q2"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("poet", "a poetaster", []),
        ("poet", "a poet's life", ["poet"]),
        ("poet", "It rained. Poet and pauper met.", ["Poet"]),
        ("poet", "the album Poet sold well", []),
        ("Turkey", "a turkey in Turkey", ["Turkey"]),
        ("Film director", "a film director", ["film director"]),
        ("hip hop", "a hip-hop band", ["hip-hop"]),
        ("J. K. Rowling", "by J.K. Rowling", ["J.K. Rowling"]),
        ("Łódź", "— née in Łódź", ["Łódź"]),
        ("It", "It is a novel", []),
        ("cv", "her cv", []),
        ("-", "a - b", []),
        ("Paris", "Paris Hilton left Paris", ["Paris"]),
        ("Mexico", "In Mexico, not in New Mexico", ["Mexico"]),
        ("New York", "the New York Times", []),
        ("Barack Obama", "met President Barack Obama", ["Barack Obama"]),
    ],
)
def test_name_matching_rules(create_linker, name, text, expected):
    assert [phrase for phrase, _ in find_links(create_linker(name), text)] == expected


def test_name_takes_priority_over_alias(create_linker):
    linker = create_linker("Mercury", "quicksilver", aliases=[("quicksilver", "Mercury")])
    assert find_links(linker, "Mercury") == [("Mercury", "Mercury")]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("United States of America", "the United States, or U.S.", ["United States", "U.S."]),
        ("People's Republic of China", "a Chinese poet in China", ["Chinese", "China"]),
        ("Kingdom of Italy", "an Italian and Swiss poet", ["Italian"]),
        ("Spain", "a Spanish-American poet who wrote in Spanish", ["Spanish"]),
        ("United States", "a Native American poet at American Airlines", []),
        ("English language", "written in English", ["English"]),
        ("University of Bonn", "at Bonn University", ["Bonn University"]),
        ("Decca", "signed to Decca Records", ["Decca Records"]),
        ("symphony", "nine symphonies", ["symphonies"]),
        ("film actor", "two film actresses", ["film actresses"]),
        ("country music", "a country singer left the country in May", ["country"]),
        ("country music", "it plays country music", ["country music"]),
        ("rock music", "walls of rock", []),
        ("stage actor", "a stage, film and radio actor", ["stage, film and radio actor"]),
        ("film producer", "a film director and producer", ["producer"]),
    ],
)
def test_other_name_forms_are_linked(create_linker, name, text, expected):
    assert find_links(create_linker(name), text) == [(phrase, name) for phrase in expected]


@pytest.mark.parametrize("aliases", [[], [("France", "French")]])
def test_adjective_links_location_and_noun_links_language(create_linker, aliases):
    linker = create_linker("France", "French", aliases=aliases)
    assert find_links(linker, "a French poet") == [("French", "France"), ("French", "~French")]
    for text in ("in French and more", "a French-language film", "(French: Paris)"):
        assert find_links(linker, text) == [("French", "French")]


def test_word_can_name_one_entity_and_imply_another(create_linker):
    linker = create_linker("pianist", "piano", "banjo", "geology")
    assert find_links(linker, "a pianist, banjoist and geologist") == [
        ("pianist", "pianist"),
        ("pianist", "~piano"),
        ("banjoist", "~banjo"),
        ("geologist", "~geology"),
    ]


def test_common_nouns_are_linked_inside_longer_noun(create_linker):
    linker = create_linker("jazz", "jazz musician", "musician", "blues", "rhythm and blues")
    entities = {
        entity for _, entity in find_links(linker, "a jazz musician who likes rhythm and blues")
    }
    assert entities == {"jazz", "jazz musician", "musician", "rhythm and blues"}


class TestAmbiguousName:
    @pytest.fixture
    def create_georgia_linker(self, create_linker):
        names = {"country": "Georgia", "state": "Georgia"}
        return lambda **splits: create_linker("country", "state", "x", names=names, **splits)

    def test_is_not_linked_without_dominant_candidate(self, create_georgia_linker):
        assert find_links(create_georgia_linker(), "Georgia") == []
        assert find_links(create_georgia_linker(train=[("country", "state")]), "Georgia") == []

    def test_resolves_to_dominant_candidate(self, create_georgia_linker):
        linker = create_georgia_linker(train=[("state", "x")] * 9 + [("x", "country")])
        assert find_links(linker, "Georgia") == [("Georgia", "state")]

    def test_resolves_to_subject_first(self, create_georgia_linker):
        linker = create_georgia_linker(train=[("state", "x")] * 9)
        assert find_links(linker, "Georgia", subject="country") == [("Georgia", "country")]

    def test_ignores_held_out_facts(self, create_georgia_linker):
        assert find_links(create_georgia_linker(test=[("state", "x")] * 9), "Georgia") == []
