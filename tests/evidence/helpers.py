"""Small signals and rankers for the tests of evidence and of its weights."""

import numpy as np

from kbtext.embeddings.representation import Embeddings, FrozenEntityTable
from kbtext.evidence.signals import build_signal
from kbtext.ranking.ranker import Ranker, create_backend
from kbtext.scorers import ScorerOptions, build_scorer


def create_signal(triples, values=1):
    values = np.broadcast_to(np.float32(values), len(triples))
    return build_signal(np.array(triples), values, np.arange(len(triples)))


def create_random_ranker(graph, evidence=None):
    rng = np.random.default_rng(0)
    entities, relations = (
        rng.normal(0, 0.5, (len(labels), 4)).astype(np.float32)
        for labels in (graph.entities, graph.relations)
    )
    backend = create_backend(build_scorer(ScorerOptions("distmult", 4, reciprocal=False)))
    return Ranker(backend, Embeddings(FrozenEntityTable(entities), relations), evidence)
