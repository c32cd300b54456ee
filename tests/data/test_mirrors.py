import numpy as np
import pytest

from kbtext.data.mirrors import NO_MIRROR, find_mirror_relations


@pytest.mark.parametrize(("mirrored_count", "expected"), [(8, [1, 0]), (7, [NO_MIRROR, 0])])
def test_find_mirror_relations_requires_80_percent(mirrored_count, expected):
    facts = [(index, 0, index + 1) for index in range(10)]
    inverses = [(tail, 1, head) for head, _, tail in facts[:mirrored_count]]
    assert find_mirror_relations(np.array(facts + inverses * 2), 2).tolist() == expected


def test_find_mirror_relations_prefers_the_relation_itself_and_ignores_self_loops():
    triples = np.array([(0, 0, 1), (1, 0, 0), (0, 1, 1), (1, 1, 0), (2, 2, 2)])
    assert find_mirror_relations(triples, 4).tolist() == [0, 1, NO_MIRROR, NO_MIRROR]


@pytest.mark.parametrize("seed", range(20))
def test_find_mirror_relations_matches_set_arithmetic(seed):
    triples = np.random.default_rng(seed).integers(0, (4, 3, 4), (50, 3))
    pairs = [{(h, t) for h, r, t in triples.tolist() if r == i and h != t} for i in range(3)]
    for relation, mirror in enumerate(find_mirror_relations(triples, 3)):
        counts = [len({(t, h) for h, t in pairs[relation]} & other) for other in pairs]
        if max(counts) / len(pairs[relation]) >= 0.8:
            assert mirror != NO_MIRROR
            assert counts[mirror] == max(counts)
        else:
            assert mirror == NO_MIRROR
