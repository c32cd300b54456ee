"""Generated people. A description names the city, and only hints at the job."""

import numpy as np

CITIES = {
    "Lima": "Peru",
    "Oslo": "Norway",
    "Kyoto": "Japan",
    "Accra": "Ghana",
    "Perth": "Australia",
}
JOBS = {"baker": "sells bread", "pilot": "flies planes", "judge": "hears cases", "poet": "rhymes"}


def describe_person(city, job):
    return f"Someone from {city} who {JOBS[job]}"


def list_facts(person, city, job):
    return [(person, "born_in", city), (person, "citizen_of", CITIES[city]), (person, "job", job)]


def write_table(path, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return path


_rng = np.random.default_rng(0)
PEOPLE = {f"p{i}": (str(_rng.choice([*CITIES])), str(_rng.choice([*JOBS]))) for i in range(160)}
DESCRIPTIONS = {person: describe_person(*traits) for person, traits in PEOPLE.items()}
_facts = [list_facts(person, *traits) for person, traits in PEOPLE.items()]
# Each of the first 120 people loses one fact to a split. The last ten have no training fact.
SPLITS = {
    "valid": [facts.pop(i % 3) for i, facts in enumerate(_facts[:90])],
    "test": [facts.pop(i % 3) for i, facts in enumerate(_facts[90:120])],
}
SPLITS["test"] += [fact for facts in _facts[150:] for fact in facts]
SPLITS["train"] = [fact for facts in _facts[:150] for fact in facts]
SPLITS["train"] += [(city, "city_in", country) for city, country in CITIES.items()]
