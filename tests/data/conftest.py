import random

import pytest


@pytest.fixture
def facts():
    """120 distinct facts, of which none is mirrored. Books and authors have the same numbers."""
    rng = random.Random(0)
    candidates = [(f"author{h}", "wrote", f"book{t}") for h in range(12) for t in range(12)]
    candidates += [(f"book{h}", "set in", f"city{t}") for h in range(12) for t in range(8)]
    return rng.sample(candidates, 120)


@pytest.fixture
def write_rows(tmp_path):
    def write_rows(name, rows, delimiter="\t"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(delimiter.join(map(str, x)) + "\n" for x in rows))
        return tmp_path / name

    return write_rows


@pytest.fixture
def list_facts():
    def list_facts(graph, triples=None):
        triples = graph.concatenate_splits() if triples is None else triples
        return sorted(
            (graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in triples
        )

    return list_facts
