"""Writes a SavedModel that takes and returns labels. It is traced from the scorer's methods."""

from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import COLUMN, OTHER_SIDE, Field
from kbtext.data.label_index import UNKNOWN_ID
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.signals import Signal
from kbtext.exports.labeled_vectors import LabeledVectors
from kbtext.ops.file_errors import convert_write_errors
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.utils.arrays import Float32Array

_LABELS_SPEC, _TOP_K_SPEC = tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)
_SIGNATURE_NAMES = "top_tails", "top_heads", "top_relations", "score", "serving_default"
_DEFAULT_TOP_K = 10

Outputs = dict[str, tf.Tensor]
FieldTensors = dict[Field, tf.Tensor]


def write_saved_model(
    path: Path,
    settings: Settings,
    entities: LabeledVectors,
    relations: LabeledVectors,
    evidence: Evidence | None,
) -> None:
    """Save to `path` a model that ranks with the scorer of `settings`, plus any `evidence`."""
    model = _ServingModel(settings.select(ScorerOptions), entities, relations, evidence)
    signatures = {name: getattr(model, name) for name in _SIGNATURE_NAMES}
    with convert_write_errors(path):
        tf.saved_model.save(model, path, signatures=signatures)


class _LabelTable(tf.Module):
    def __init__(self, table: LabeledVectors) -> None:
        # Variables, because constants would count toward the 2 GB size limit of a graph.
        columns = table.labels, table.names, table.embed(np.arange(len(table.labels)))
        self.labels, self.names, self.vectors = (tf.Variable(x, trainable=False) for x in columns)
        initializer = tf.lookup.KeyValueTensorInitializer(table.labels, tf.range(len(table.labels)))
        self.ids = tf.lookup.StaticHashTable(initializer, UNKNOWN_ID)

    def gather_row(self, index: tf.Tensor) -> tf.Tensor:
        """Return the vector at the scalar `index`, with shape `(1, vector_size)`."""
        return tf.gather(self.vectors, index[None])


class _WeightedSignal(tf.Module):
    def __init__(self, signal: Signal, weights: Float32Array) -> None:
        self._wildcard_field = signal.wildcard_field
        self.triples, self.values, self.weights = (
            tf.Variable(x, trainable=False) for x in (signal.triples, signal.values, weights)
        )

    def add_to_scores(self, scores: tf.Tensor, ids: FieldTensors) -> tf.Tensor:
        """Add to the score of the triple `ids`, or to the candidate scores of the query `ids`."""
        key_fields = [field for field in ids if field != self._wildcard_field]
        mask = tf.reduce_all([self.triples[:, COLUMN[f]] == ids[f] for f in key_fields], axis=0)
        triples, values = tf.boolean_mask(self.triples, mask), tf.boolean_mask(self.values, mask)
        weights = self.weights[ids["relation"]] if "relation" in ids else self.weights
        target = next((field for field in COLUMN if field not in ids), None)
        if target in (None, self._wildcard_field):
            return scores + weights * tf.reduce_sum(values)
        answers = triples[:, COLUMN[target]]
        return scores + weights * tf.math.unsorted_segment_sum(values, answers, tf.size(scores))


class _ServingModel(tf.Module):
    """Scorers require static shapes, so a batch of any size is processed one query at a time."""

    def __init__(
        self,
        scorer_options: ScorerOptions,
        entities: LabeledVectors,
        relations: LabeledVectors,
        evidence: Evidence | None,
    ) -> None:
        self._scorer_options = scorer_options
        signals = zip(evidence.signals.values(), evidence.weights, strict=True) if evidence else ()
        self.signals = [
            _WeightedSignal(signal, weights[: len(relations.labels)]) for signal, weights in signals
        ]
        self.entities, self.relations = _LabelTable(entities), _LabelTable(relations)

    @tf.function(input_signature=[_LABELS_SPEC, _LABELS_SPEC, _TOP_K_SPEC], autograph=False)
    def top_tails(
        self, heads: tf.Tensor, relations: tf.Tensor, top_k: int = _DEFAULT_TOP_K
    ) -> Outputs:
        return self._find_top_k("tail", {"head": heads, "relation": relations}, top_k)

    @tf.function(input_signature=[_LABELS_SPEC, _LABELS_SPEC, _TOP_K_SPEC], autograph=False)
    def top_heads(
        self, relations: tf.Tensor, tails: tf.Tensor, top_k: int = _DEFAULT_TOP_K
    ) -> Outputs:
        return self._find_top_k("head", {"relation": relations, "tail": tails}, top_k)

    @tf.function(input_signature=[_LABELS_SPEC, _LABELS_SPEC, _TOP_K_SPEC], autograph=False)
    def top_relations(
        self, heads: tf.Tensor, tails: tf.Tensor, top_k: int = _DEFAULT_TOP_K
    ) -> Outputs:
        return self._find_top_k("relation", {"head": heads, "tail": tails}, top_k)

    @tf.function(input_signature=[_LABELS_SPEC] * 3, autograph=False)
    def score(self, heads: tf.Tensor, relations: tf.Tensor, tails: tf.Tensor) -> Outputs:
        """A triple with an unknown label scores NaN, so outputs stay aligned with inputs."""
        scorer = build_scorer(self._scorer_options)

        def score_triple(ids: FieldTensors) -> tf.Tensor:
            is_known = tf.reduce_min(list(ids.values())) != UNKNOWN_ID
            valid_ids = {field: tf.maximum(index, 0) for field, index in ids.items()}
            head, relation, tail = (self._get_table(f).gather_row(valid_ids[f]) for f in COLUMN)
            score = scorer.score(head, scorer.unpack_parameters(relation), tail)[0]
            for signal in self.signals:
                score = signal.add_to_scores(score, valid_ids)
            return tf.where(is_known, score, nan)

        triples = self._encode_labels({"head": heads, "relation": relations, "tail": tails})
        return {"scores": tf.map_fn(score_triple, triples, fn_output_signature=tf.float32)}

    @tf.function(input_signature=[_LABELS_SPEC] * 2, autograph=False)
    def serving_default(self, head: tf.Tensor, relation: tf.Tensor) -> Outputs:
        """The top tails. TF Serving's row format needs a batch axis on every input, so no top_k."""
        return self._find_top_k("tail", {"head": head, "relation": relation}, _DEFAULT_TOP_K)

    def _find_top_k(self, target: Field, query_labels: FieldTensors, top_k: int) -> Outputs:
        scorer, candidates = build_scorer(self._scorer_options), self._get_table(target)
        answer_count = tf.minimum(top_k, candidates.vectors.shape[0])
        message = "top_k: expected at least 1; got"
        answer_count = _attach_assertion(answer_count, top_k > 0, message, top_k)
        queries = self._encode_labels(query_labels)
        for field, ids in queries.items():
            unknown_labels = tf.boolean_mask(query_labels[field], ids == UNKNOWN_ID)
            all_known, message = tf.size(unknown_labels) == 0, f"this {field} is not in train:"
            queries[field] = _attach_assertion(ids, all_known, message, unknown_labels)

        def answer_query(ids: FieldTensors) -> tuple[tf.Tensor, tf.Tensor]:
            rows = {field: self._get_table(field).gather_row(index) for field, index in ids.items()}
            candidate_rows = candidates.vectors.value()
            if target == "relation":
                parameters = scorer.unpack_parameters(candidate_rows)
                scores = scorer.score_relations(rows["head"], parameters, rows["tail"])[0]
            else:
                query_entity = rows[OTHER_SIDE[target]]
                parameters = scorer.unpack_parameters(rows["relation"])
                scores = scorer.score_entities(target, query_entity, parameters, candidate_rows)[0]
            for signal in self.signals:
                scores = signal.add_to_scores(scores, ids)
            return tuple(tf.math.top_k(scores, answer_count))

        dtypes = tf.float32, tf.int32
        scores, answer_ids = tf.cond(
            tf.size(list(queries.values())) > 0,  # `map_fn` cannot infer an empty result's shape.
            # Each query may allocate a copy of the whole table, so they do not run in parallel.
            lambda: tf.map_fn(
                answer_query, queries, fn_output_signature=dtypes, parallel_iterations=1
            ),
            lambda: tuple(tf.zeros([0, answer_count], dtype) for dtype in dtypes),
        )
        labels, names = (tf.gather(x, answer_ids) for x in (candidates.labels, candidates.names))
        return {"labels": labels, "names": names, "scores": scores}

    def _encode_labels(self, labels: FieldTensors) -> FieldTensors:
        ids = {field: self._get_table(field).ids.lookup(labels[field]) for field in labels}
        sizes = [tf.size(column) for column in labels.values()]
        sizes_match = tf.reduce_min(sizes) == tf.reduce_max(sizes)
        return _attach_assertion(ids, sizes_match, "expected lists of the same length; got", *sizes)

    def _get_table(self, field: Field) -> _LabelTable:
        return self.relations if field == "relation" else self.entities


def _attach_assertion(value: Any, condition: tf.Tensor, *message: Any) -> Any:
    """Make `value` depend on an assertion, which would otherwise race with the uses of `value`."""
    with tf.control_dependencies([tf.Assert(condition, list(message))]):
        return tf.nest.map_structure(tf.identity, value)
