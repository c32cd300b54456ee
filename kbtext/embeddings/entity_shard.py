"""One worker's part of an entity table that is split over all workers."""

import tensorflow as tf

from kbtext.embeddings.entity_table import EntityTable
from kbtext.embeddings.optimizers import RowGradient
from kbtext.embeddings.options import TableOptions
from kbtext.embeddings.row_tape import FetchedRows, Gradients
from kbtext.embeddings.weights import gather_rows
from kbtext.scorers.base import Scorer


class EntityShard(EntityTable):
    """The rows of the entities `ids`, with their optimizer state.

    Create it outside the scope of a strategy, which would mirror its variables. Its rows start with
    the values that they have in a whole table. Its state, `embed` and `look_up` cover only these
    rows, indexed from 0.
    """

    def __init__(self, ids: range, scorer: Scorer, options: TableOptions) -> None:
        super().__init__(len(ids), scorer, options, first_id=ids.start)
        self.ids = ids

    def fetch_rows(self, ids: tf.Tensor) -> dict[str, FetchedRows]:
        """Get the rows `ids` from the workers that own them. Every replica must call this."""
        context = tf.distribute.get_replica_context()
        requests = context.all_gather(ids[None], axis=0)
        indices, is_local = self._localize_ids(requests)
        rows = tf.where(is_local[..., None], gather_rows(self.table, indices), 0.0)
        rows = context.all_reduce("sum", rows)[context.replica_id_in_sync_group]
        rows = tf.ensure_shape(rows, [*ids.shape, self.table.shape[1]])
        return {self.table.name: FetchedRows(ids, rows)}

    def apply_gradients(self, gradients: Gradients) -> None:
        """Apply those `gradients` of all replicas whose ids this worker owns."""
        local_gradients = []
        for ids, rows in gradients.sparse[self.table.name]:
            # Shapes must be static, so a remote id becomes a gradient of 0 for row 0.
            indices, is_local = self._localize_ids(ids)
            local_gradients.append(RowGradient(indices, tf.where(is_local[:, None], rows, 0.0)))
        super().apply_gradients(Gradients({self.table.name: local_gradients}, {}))

    def _localize_ids(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the row of each of `ids`, or 0 for a remote one, and whether it is local."""
        is_local = (ids >= self.ids.start) & (ids < self.ids.stop)
        return tf.where(is_local, ids - self.ids.start, tf.zeros_like(ids)), is_local
