from kbtext.data.datasets import load_dataset


def test_sample_held_out_facts_use_trained_labels_and_are_absent_from_train():
    graph = load_dataset(None)
    assert graph.trained_entity_count == len(graph.entities)
    assert graph.trained_relation_count == len(graph.relations)

    train = set(map(tuple, graph.train.tolist()))
    for head, relation, tail in [*graph.valid.tolist(), *graph.test.tolist()]:
        assert (head, relation, tail) not in train
        assert (tail, relation, head) not in train
