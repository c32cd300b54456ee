import numpy as np

from kbtext.data.graph import Graph
from kbtext.prediction.rule_search import find_rules
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.scorers.composition import PathComposer


def test_nearest_rule_is_found_among_too_many_relations_to_enumerate():
    rng, relation_count = np.random.default_rng(0), 20_000
    a, b, c = np.arange(30).reshape(3, 10)
    # Relation 2 follows both from 0 and 1, and from 3 and 1. Only the first pair composes to it.
    facts = [
        np.stack([x, 0 * x + r, y], 1) for r, (x, y) in enumerate([(a, b), (b, c), (a, c), (a, b)])
    ]
    others = np.arange(4, relation_count)
    facts.append(np.stack([0 * others + 30, others, 0 * others + 31], 1))
    train = np.vstack(facts, dtype=np.int32)
    graph = Graph(
        [*map(str, range(32))], [*map(str, range(relation_count))], train, train[:0], train[:0]
    )
    relations = rng.standard_normal((relation_count, 4), np.float32)
    relations[2] = relations[0] + relations[1]
    composer = PathComposer(build_scorer(ScorerOptions("transe", 4, reciprocal=False)), relations)

    rules = find_rules(graph, composer, np.array([2]), [2, 3], nearest_count=1)
    assert [x.tolist() for x in rules] == [[2], [[0, 2, -1]], [10], [10]]
