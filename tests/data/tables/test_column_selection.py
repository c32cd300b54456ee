import pytest

from kbtext.data.datasets import load_dataset
from kbtext.data.tables.column_selection import parse_column_selection
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidArgumentError, InvalidDataError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a;b, "c,d"', {"facts": ["a;b", "c,d"]}),
        ("names=id,title", {"names": ["id", "title"]}),
        ("1,3,2; relation_names=2,1", {"facts": ["1", "3", "2"], "relation_names": ["2", "1"]}),
    ],
)
def test_parse_column_selection_groups_names_by_table(text, expected):
    assert parse_column_selection(text) == expected


@pytest.mark.parametrize("text", ["", "a", "a,a,b", "names=id", "types=1,2;types=1,3", "name=id"])
def test_parse_column_selection_rejects_invalid_entry(text):
    with pytest.raises(InvalidArgumentError, match="columns: expected"):
        parse_column_selection(text)


def test_ambiguous_side_file_names_the_flag_that_resolves_it(facts, write_rows):
    path = write_rows("facts.tsv", [(head, tail, relation) for head, relation, tail in facts])
    write_rows("names.tsv", [("id", "label", "title"), ("book1", "B1", "Emma")])
    with pytest.raises(InvalidDataError, match=r"'label' and 'title' .* --columns names=LABEL,"):
        load_dataset(path, options=ReadOptions("1,3,2"))
    graph = load_dataset(path, options=ReadOptions("1,3,2;names=id,title"))
    assert graph.entity_names == {"book1": "Emma"}
