"""The Keras model that combines the embedding tables, a scorer and the text encoder."""

from functools import partial

import keras
import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.embeddings.entity_shard import EntityShard
from kbtext.embeddings.entity_table import EntityTable, TrainableEntityRepresentation
from kbtext.embeddings.optimizer_group import OptimizerGroup
from kbtext.embeddings.optimizers import Adagrad
from kbtext.embeddings.options import TableOptions
from kbtext.embeddings.relation_table import RelationTable
from kbtext.embeddings.row_tape import FetchedRows, Gradients, RowTape
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.scorers.base import Parameters
from kbtext.storage.checkpoint import ModelState
from kbtext.text.corpus import Corpus
from kbtext.text.options import TextOptions
from kbtext.text.relation_encoder import RelationEncoder
from kbtext.training.examples import Batch
from kbtext.training.forward_pass import ForwardPass
from kbtext.training.initial_weights import InitialWeights
from kbtext.training.multi_step import MultiStepBatch, repeat_steps
from kbtext.training.objective import TOTAL_LOSS, Objective
from kbtext.training.replicas import combine_gradients
from kbtext.training.shards import fetch_batch_rows
from kbtext.training.terms.base import Losses
from kbtext.training.terms.knowledge_graph import KnowledgeGraphTerm
from kbtext.utils.arrays import Int32Array

_RANDOM_WEIGHTS = InitialWeights()


class JointModel(keras.Model):
    """Knowledge graph embeddings, trained jointly with a text encoder if there is text.

    Args:
        graph: The training triples, and the labels that need a row.
        corpus: The textual triples. Without them, or if `text_weight` is 0, there is no encoder.
        settings: Settings with the data defaults resolved.
        initial_weights: Only its `entity_vectors` and `word_vectors` are used here.
        known_negatives: The triples of train that are known to be false.
        shard: This worker's part of the entity table, to use instead of a whole one.

    Attributes:
        run_optimizer_step: Trains on one batch and returns its losses, as one XLA program.
        run_multi_step: Calls `train_step` on each batch of a `MultiStepBatch`, as one XLA program.
    """

    def __init__(
        self,
        graph: Graph,
        corpus: Corpus | None,
        settings: Settings,
        initial_weights: InitialWeights = _RANDOM_WEIGHTS,
        known_negatives: Int32Array | None = None,
        shard: EntityShard | None = None,
    ) -> None:
        super().__init__(name="joint")
        self.graph, self.settings = graph, settings
        self.steps_per_epoch = settings.count_batches_per_epoch(len(graph.train))
        self.objective = Objective(graph, corpus, settings, known_negatives)
        self.scorer = build_scorer(settings.select(ScorerOptions))

        options = settings.select(TableOptions)
        self.entities: TrainableEntityRepresentation = shard or EntityTable(
            len(graph.entities), self.scorer, options, initial_weights.entity_vectors
        )
        self.relations = RelationTable(len(graph.relations), self.scorer, options)
        self.encoder: RelationEncoder | None = None
        self.encoder_optimizers = OptimizerGroup()
        if corpus and settings.text_weight:
            text_options, word_vectors = settings.select(TextOptions), initial_weights.word_vectors
            self.encoder = RelationEncoder(corpus.tokens, self.scorer, text_options, word_vectors)
            for weight in self.encoder.weights:  # Each is named with its stored key.
                self.encoder_optimizers.add_optimizer(
                    weight.name, weight, Adagrad, settings.text_learning_rate
                )

        loss_names = TOTAL_LOSS, *self.objective.loss_weights
        self._loss_means = [keras.metrics.Mean(name) for name in loss_names]
        self.built = True
        # The step is compiled here instead, because Keras disables XLA under several replicas.
        self.compile(optimizer=None, jit_compile=False)
        compile_with_xla = tf.function(jit_compile=True, autograph=False)
        self.run_optimizer_step = compile_with_xla(self._run_optimizer_step)
        self.run_multi_step = compile_with_xla(self._run_multi_step)
        self._compute_gradients_with_xla = compile_with_xla(self.compute_gradients)
        self._apply_gradients_with_xla = compile_with_xla(self.apply_gradients)

    @property
    def metrics(self) -> list[keras.Metric]:
        return self._loss_means

    def call(self, triples: tf.Tensor) -> tf.Tensor:
        """Score `triples`, which are head, relation and tail ids of shape `(n, 3)`."""
        heads, relations, tails = tf.unstack(triples, axis=1)
        embed_entities = self.entities.look_up
        return self.scorer(embed_entities(heads), self.relations(relations), embed_entities(tails))

    def train_step(self, batch: Batch) -> Losses:
        """Train on this replica's `batch`, add its losses to `metrics`, and return them."""
        context = tf.distribute.get_replica_context()
        if context.num_replicas_in_sync == 1:
            losses = self.run_optimizer_step(batch)
        else:
            fetched_rows: dict[str, FetchedRows] = {}
            if isinstance(self.entities, EntityShard):
                batch, fetched_rows = fetch_batch_rows(batch, self.entities.fetch_rows)
            losses, gradients = self._compute_gradients_with_xla(batch, fetched_rows)
            self._apply_gradients_with_xla(combine_gradients(context, gradients))
        for mean in self._loss_means:
            mean.update_state(losses[mean.name])
        return losses

    def compute_gradients(
        self, batch: Batch, fetched_rows: dict[str, FetchedRows] | None = None
    ) -> tuple[Losses, Gradients]:
        """Return the mean losses of `batch`, and the gradients of the total loss summed over it.

        `fetched_rows` is the argument of `RowTape`.
        """
        encoder_weights = self.encoder.dense_weights if self.encoder else []
        with RowTape([*self.entities.dense_weights, *encoder_weights], fetched_rows) as tape:
            forward = ForwardPass(
                self.scorer,
                self.settings,
                embed_entities=partial(self.entities.look_up, read_rows=tape.gather_rows),
                embed_relations=partial(self.relations.look_up, read_rows=tape.gather_rows),
                encode_tokens=partial(self._encode_tokens, tape),
            )
            losses = self.objective.compute_losses(batch, forward)
            summed_loss = losses[TOTAL_LOSS] * batch[KnowledgeGraphTerm.name].total_weight
        return losses, tape.compute_gradients(summed_loss)

    def apply_gradients(self, gradients: Gradients) -> None:
        """Take one optimizer step on `gradients`."""
        for component in self._get_components():
            component.apply_gradients(gradients)

    def get_state(self, *, include_accumulators: bool = True) -> ModelState:
        """Return read-only arrays by stored key. Further training does not change them."""
        state = ModelState({}, {})
        for component in self._get_components():
            component_state = component.get_state(include_accumulators=include_accumulators)
            state.weights.update(component_state.weights)
            state.accumulators.update(component_state.accumulators)
        return state

    def set_state(self, state: ModelState) -> None:
        """Restore a `state` from `get_state`. If it has no accumulators, they do not change."""
        for component in self._get_components():
            component.set_state(state)

    def _get_components(
        self,
    ) -> tuple[TrainableEntityRepresentation, RelationTable, OptimizerGroup]:
        return self.entities, self.relations, self.encoder_optimizers

    def _run_optimizer_step(self, batch: Batch) -> Losses:
        losses, gradients = self.compute_gradients(batch)
        self.apply_gradients(gradients)
        return losses

    def _run_multi_step(self, batches: MultiStepBatch) -> None:
        def run_step(index: tf.Tensor) -> int:
            self.train_step(batches.get_batch(index))
            return 1

        repeat_steps(batches.step_count, run_step)

    def _encode_tokens(self, tape: RowTape, ids: tf.Tensor) -> Parameters:
        assert self.encoder is not None
        return self.encoder.encode_tokens(ids, tape.gather_rows)
