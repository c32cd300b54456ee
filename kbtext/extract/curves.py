"""Precision-recall curves of relation extraction on held-out facts."""

from typing import NamedTuple

import numpy as np

from kbtext.data.graph import RELATION, SPLITS, Graph, Split
from kbtext.data.sentences import Sentences
from kbtext.errors import InvalidDataError
from kbtext.extract.scoring import check_has_classifier, classify_texts, compute_kb_votes
from kbtext.runs.run import Run
from kbtext.utils.arrays import BoolArray, Float64Array, Int32Array, Int64Array, isin_sorted
from kbtext.utils.validation import check_choice


class PrecisionRecallCurve(NamedTuple):
    """One point after each correct extraction, in order of decreasing score."""

    precision: list[float]
    recall: list[float]

    @property
    def average_precision(self) -> float:
        """The sum of each point's precision times its increase in recall."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)


def precision_recall(run: Run, split: Split = "test") -> dict[str, PrecisionRecallCurve]:
    """Evaluate relation extraction on the pairs that the text mentions and train does not link.

    Each ordered pair yields one extraction: the relation with the highest probability, summed over
    the pair's sentences. Recall is relative to the facts of `split` on those pairs.

    Args:
        run: A run that was trained with `evidence="text"`, and so has a relation classifier.
        split: The split whose facts count as correct. Facts of other splits are ignored.

    Returns:
        The curves `"text"` and `"text and KB"`. The second adds the embeddings' vote to each score.

    Raises:
        InvalidArgumentError: If `run` has no relation classifier, or `split` is unknown.
        InvalidDataError: If train links every pair that the text mentions.
    """
    check_choice("split", split, SPLITS)
    check_has_classifier(run)
    graph = run.graph
    extractions, probability_sums = _classify_held_out_pairs(run)
    pair_indices, best_relations = np.arange(len(extractions)), probability_sums.argmax(axis=1)
    text_scores = probability_sums[pair_indices, best_relations]
    kb_votes = compute_kb_votes(run.before_refit, extractions)[pair_indices, best_relations]
    extractions[:, RELATION] = best_relations

    facts = graph.get_split(split)
    is_mentioned = isin_sorted(
        _pack_entity_pairs(graph, facts), _pack_entity_pairs(graph, extractions)
    )
    expected_keys = np.unique(graph.pack_triples(facts[is_mentioned]))
    extraction_keys = graph.pack_triples(extractions)
    is_correct = isin_sorted(extraction_keys, expected_keys)
    # A fact of the other held-out split is neither correct nor incorrect.
    known_keys = np.sort(graph.pack_triples(graph.concatenate_splits()))
    is_counted = is_correct | ~isin_sorted(extraction_keys, known_keys)
    return {
        name: _compute_curve(scores[is_counted], is_correct[is_counted], len(expected_keys))
        for name, scores in {"text": text_scores, "text and KB": text_scores + kb_votes}.items()
    }


def _classify_held_out_pairs(run: Run) -> tuple[Int32Array, Float64Array]:
    """Return the sorted pairs, as triples with relation 0, and their summed probabilities."""
    graph, text, sentences = run.graph, run.data.text, run.data.sentences
    assert text is not None
    pairs = np.stack([text.heads, np.zeros_like(text.heads), text.tails], axis=1)
    train_keys = _pack_entity_pairs(graph, np.concatenate([graph.train, graph.train[:, ::-1]]))
    is_held_out = ~isin_sorted(graph.pack_triples(pairs), np.sort(train_keys))
    is_trained = graph.is_trained("head", text.heads) & graph.is_trained("tail", text.tails)
    rows = np.flatnonzero(is_held_out & is_trained)
    if not len(rows):
        raise InvalidDataError("train links every pair that the text mentions, so none is held out")

    if run.settings.encoder_spec.reads_sentences and sentences:
        texts = Sentences(sentences.texts.take(rows), sentences.spans[rows])
    else:
        texts = text.paths.take(text.path_ids[rows])
    ordered_pairs = np.stack([pairs[rows], pairs[rows, ::-1]], axis=1).reshape(-1, 3)
    _, first_indices, pair_indices = np.unique(
        graph.pack_triples(ordered_pairs), return_index=True, return_inverse=True
    )
    weighted_probabilities = classify_texts(run, texts) * text.counts[rows, None, None]
    probability_sums = np.zeros((len(first_indices), graph.count_trained("relation")))
    np.add.at(probability_sums, pair_indices, weighted_probabilities.reshape(len(pair_indices), -1))
    return ordered_pairs[first_indices], probability_sums


def _pack_entity_pairs(graph: Graph, triples: Int32Array) -> Int64Array:
    """Return the keys of `triples` with every relation replaced by 0."""
    return graph.pack_triples(np.where(np.arange(3) == RELATION, 0, triples))


def _compute_curve(
    scores: Float64Array, is_correct: BoolArray, fact_count: int
) -> PrecisionRecallCurve:
    # Incorrect extractions rank first among equal scores, so ties never raise the precision.
    ranks = np.flatnonzero(is_correct[np.lexsort((is_correct, -scores))]) + 1
    correct_counts = np.arange(len(ranks)) + 1
    precision, recall = correct_counts / ranks, correct_counts / max(fact_count, 1)
    return PrecisionRecallCurve(precision.tolist(), recall.tolist())
