import numpy as np
import pytest

import kbtext
from tests.reference import create_random_graph

SMALL = {"scorer": "distmult", "dim": 4, "epochs": 1}


def collect_facts(graph, split):
    labeled = (graph.entities, graph.relations, graph.entities)
    return {
        tuple(x[i] for x, i in zip(labeled, row, strict=True)) for row in graph.get_split(split)
    }


@pytest.mark.slow
def test_warm_start_keeps_weights_and_splits_of_source_run(tmp_path):
    old = sorted(collect_facts(create_random_graph(triple_count=400), "train"))
    new = [("newcomer", "r_new", f"e{i}") for i in range(19)] + old[::-1]
    source_run = kbtext.fit(dataset=old, out=tmp_path / "old", **SMALL)
    run = kbtext.fit(dataset=new, start_from=tmp_path / "old", learning_rate=1e-9, **SMALL)

    for split in ("train", "valid", "test"):
        assert collect_facts(run.graph, split) & set(old) == collect_facts(source_run.graph, split)
    columns = [run.entities.index(label) for label in source_run.entities]
    np.testing.assert_allclose(
        run.score_tails("e3", "r1")[:, columns], source_run.score_tails("e3", "r1"), atol=1e-6
    )
    assert run.predict(head="newcomer", relation="r_new")
    with pytest.raises(kbtext.KbtextError, match="it has dim 4"):
        kbtext.fit(dataset=new, start_from=tmp_path / "old", **SMALL | {"dim": 6})
