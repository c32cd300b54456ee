"""What the callbacks of one training run share."""

from dataclasses import dataclass, field, replace
from typing import Self

from kbtext.config import Settings
from kbtext.storage.checkpoint import Checkpoint, History, ModelState, Weights


@dataclass
class TrainingState:
    """The progress of training, which the callbacks update at the end of each epoch.

    Attributes:
        settings: The settings of the run.
        history: The completed epochs.
        snapshot: The model's state after the last epoch. It is empty while an epoch runs.
        averaged_weights: The running average. It is empty without `average_weights`.
        best_weights: The weights of the best scheduled validation.
    """

    settings: Settings
    history: History = field(default_factory=list)
    snapshot: ModelState = field(default_factory=lambda: ModelState({}, {}))
    averaged_weights: Weights = field(default_factory=dict)
    best_weights: Weights = field(default_factory=dict)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, settings: Settings) -> Self:
        """Continue from `checkpoint` as if training had never stopped there."""
        snapshot = ModelState(checkpoint.last_weights, checkpoint.accumulators)
        state = cls(settings, [], snapshot, checkpoint.averaged_weights)
        # An uninterrupted run would not have validated the former final epoch, unless scheduled.
        state.history = [
            epoch if state.is_scheduled(epoch.number) else replace(epoch, valid={})
            for epoch in checkpoint.history
        ]
        state.best_weights = checkpoint.best_weights or state.validation_weights
        return state

    @property
    def validation_weights(self) -> Weights:
        """The weights that validation ranks with: the average if there is one, or else the last."""
        return self.averaged_weights or self.snapshot.weights

    @property
    def is_validation_due(self) -> bool:
        """Whether the last epoch of `history` is validated and checkpointed."""
        return self.is_scheduled(len(self.history)) or len(self.history) == self.settings.epochs

    def is_scheduled(self, epoch_number: int) -> bool:
        """Test whether `validate_every` schedules a validation after `epoch_number`."""
        assert self.settings.validate_every
        return epoch_number % self.settings.validate_every == 0

    def create_checkpoint(self) -> Checkpoint:
        """Return a checkpoint of the last epoch, which must have been validated."""
        best_weights = {} if self.best_weights is self.validation_weights else self.best_weights
        return Checkpoint(list(self.history), *self.snapshot, self.averaged_weights, best_weights)
