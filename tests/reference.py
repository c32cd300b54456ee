"""Reference implementations: the formulas in NumPy, one triple at a time, and ranks by sorting."""

import numpy as np

from kbtext.data.graph import Graph


def _to_complex(x):
    return x[: len(x) // 2] + 1j * x[len(x) // 2 :]


def _score_ntn(h, row, t, order, k=4):
    d = len(h)
    b, u, v_head, v_tail, w = np.split(row, np.cumsum([k, k, k * d, k * d]))
    linear = v_head.reshape(k, d) @ h + v_tail.reshape(k, d) @ t + b
    return u @ np.tanh(np.array([h @ slice_ @ t for slice_ in w.reshape(k, d, d)]) + linear)


def _score_bilinear_linear(h, row, t, order):
    v_head, v_tail, w = np.split(row, [len(h), 2 * len(h)])
    return h @ _to_matrix(w) @ t + h @ v_head + t @ v_tail


def _score_single_layer(h, row, t, order, k=4):
    u, v_head, v_tail = np.split(row, [k, k + k * len(h)])
    return u @ np.tanh(v_head.reshape(k, -1) @ h + v_tail.reshape(k, -1) @ t)


def _score_structured(h, row, t, order):
    w_head, w_tail = map(_to_matrix, np.split(row, 2))
    return -np.linalg.norm(h @ w_head - t @ w_tail, order)


def _score_transh(h, row, t, order):
    w, r = np.split(row, 2)
    projection = np.eye(len(w)) - np.outer(w, w) / (w @ w)
    return -np.linalg.norm(projection @ h + r - projection @ t, order)


def _score_transr(h, row, t, order):
    w, r = _to_matrix(row[: -len(h)]), row[-len(h) :]
    return -np.linalg.norm(h @ w + r - t @ w, order)


def _score_stranse(h, row, t, order):
    w_head, r, w_tail = np.split(row, [len(h) ** 2, len(h) ** 2 + len(h)])
    return -np.linalg.norm(h @ _to_matrix(w_head) + r - t @ _to_matrix(w_tail), order)


def _to_matrix(row):
    return row.reshape(round(len(row) ** 0.5), -1)


# name: (relation_size(dim), score(head, relation_row, tail, norm_order))
FORMULAS = {
    "none": (lambda d: 0, lambda h, r, t, order: 0),
    "modele-x": (
        lambda d: 2 * d,
        lambda h, r, t, order: -np.linalg.norm(h * r[: len(h)] - t * r[len(h) :], order),
    ),
    "modele": (lambda d: 2 * d, lambda h, r, t, order: h @ r[: len(h)] + t @ r[len(h) :]),
    "transe": (lambda d: d, lambda h, r, t, order: -np.linalg.norm(h + r - t, order)),
    "distmult": (lambda d: d, lambda h, r, t, order: np.sum(h * r * t)),
    "complex": (
        lambda d: d,
        lambda h, r, t, order: (
            np.sum(_to_complex(h) * _to_complex(r) * np.conj(_to_complex(t))).real
        ),
    ),
    "bilinear": (lambda d: d * d, lambda h, r, t, order: h @ r.reshape(len(h), -1) @ t),
    "ntn": (lambda d: 4 * (d * d + 2 * d + 2), _score_ntn),
    "bilinear-linear": (lambda d: d * d + 2 * d, _score_bilinear_linear),
    "single-layer": (lambda d: 4 * (2 * d + 1), _score_single_layer),
    "modele-xl": (lambda d: 2 * d * d, _score_structured),
    "structured-embedding": (lambda d: 2 * d * d, _score_structured),
    "transh": (lambda d: 2 * d, _score_transh),
    "transr": (lambda d: d * d + d, _score_transr),
    "stranse": (lambda d: 2 * d * d + d, _score_stranse),
    "rotate": (
        lambda d: d // 2,
        lambda h, r, t, order: (
            -np.linalg.norm(_to_complex(h) * np.exp(1j * r) - _to_complex(t), order)
        ),
    ),
    "unstructured": (lambda d: 0, lambda h, r, t, order: -np.linalg.norm(h - t, order)),
    "unstructured-dot": (lambda d: 0, lambda h, r, t, order: h @ t),
}


def compute_score(settings, head, row, tail, target="relation"):
    """Compute the score of one triple in the ranking of its `target` field."""
    head, row, tail = (np.asarray(x, np.float64) for x in (head, row, tail))
    if not settings.reciprocal:
        return _score_one_direction(settings, head, row, tail)
    forward, inverse = np.split(row, 2)
    tail_score = _score_one_direction(settings, head, forward, tail)
    head_score = _score_one_direction(settings, tail, inverse, head)
    return {"tail": tail_score, "head": head_score, "relation": (tail_score + head_score) / 2}[
        target
    ]


def _score_one_direction(settings, head, row, tail):
    total, dim = 0.0, settings.dim
    for name in settings.scorer.split("+"):
        get_size, formula = FORMULAS[name]
        total += formula(head[:dim], row[: get_size(dim)], tail[:dim], int(settings.distance[1]))
        head, row, tail = head[dim:], row[get_size(dim) :], tail[dim:]
    assert len(head) == len(row) == 0
    return -total if settings.reverse_sign else total


def pack_rows(parameters):
    """Lay out a batch of named `parameters` as rows of the relation table."""
    if isinstance(parameters, dict):
        return np.hstack([pack_rows(parameters[name]) for name in sorted(parameters)])
    return np.reshape(parameters, (len(parameters), np.prod(parameters.shape[1:])))


def score_candidates(settings, entities, relations, triple, target):
    """Score `triple` with each candidate in its `target` field."""
    column = ("head", "relation", "tail").index(target)
    scores = []
    for candidate in range(len(relations if target == "relation" else entities)):
        h, r, t = (candidate if i == column else x for i, x in enumerate(triple))
        scores.append(compute_score(settings, entities[h], relations[r], entities[t], target))
    return np.array(scores)


def rank_by_sorting(scores, answer, excluded=()):
    """Return the mean rank of the candidates that tie with `answer`, ignoring `excluded` ones."""
    sorted_scores = sorted(
        (s for c, s in enumerate(scores) if c == answer or c not in excluded), reverse=True
    )
    return np.mean([rank for rank, s in enumerate(sorted_scores, 1) if s == scores[answer]])


def create_random_graph(entity_count=20, relation_count=4, triple_count=240, seed=0):
    """Create a dense graph whose last entity and last relation are absent from train."""
    rng = np.random.default_rng(seed)
    shape = entity_count - 1, relation_count - 1, entity_count - 1
    keys = rng.choice(np.prod(shape), triple_count, replace=False)
    triples = np.stack(np.unravel_index(keys, shape), axis=1).astype(np.int32)
    train, valid, test = np.split(triples, [triple_count * 6 // 8, triple_count * 7 // 8])
    test[0] = entity_count - 1, relation_count - 1, 0
    entities = [f"e{i}" for i in range(entity_count)]
    graph = Graph(entities, [f"r{i}" for i in range(relation_count)], train, valid, test)
    assert graph.trained_entity_count == entity_count - 1
    assert graph.trained_relation_count == relation_count - 1
    return graph


def write_graph(graph, directory):
    """Write the splits of `graph` as TSV files, and return `directory`."""
    directory.mkdir(exist_ok=True)
    for split in ("train", "valid", "test"):
        rows = (
            (graph.entities[h], graph.relations[r], graph.entities[t])
            for h, r, t in graph.get_split(split)
        )
        (directory / f"{split}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return directory


def enumerate_walks(facts, path):
    """List the entities of every walk along `path`. Directed id 2r is r, and 2r + 1 its inverse."""
    facts = {tuple(map(int, fact)) for fact in facts}
    walks = [(x,) for x in {fact[column] for fact in facts for column in (0, 2)}]
    for directed_id in path:
        edges = [
            (t, h) if directed_id % 2 else (h, t) for h, r, t in facts if r == directed_id // 2
        ]
        walks = [(*walk, end) for walk in walks for start, end in edges if start == walk[-1]]
    return walks
