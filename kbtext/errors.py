"""The errors that a user can act on. Commands print their messages without a traceback."""


class KbtextError(Exception):
    """The base class of every error that kbtext raises for invalid input or settings."""


class InvalidArgumentError(KbtextError):
    """A setting or an argument is invalid, or conflicts with another one or with the run."""


class InvalidDataError(KbtextError):
    """An input file or table is missing, malformed or unusable."""


class UnknownLabelError(KbtextError):
    """A query names an entity or a relation that the run does not have."""


class MissingComponentError(KbtextError):
    """A scorer or a loss is neither registered nor provided by an installed package."""


class CorruptRunError(KbtextError):
    """A file of a run directory or a tuning directory cannot be decoded, or is mismatched."""


class NotFiniteError(CorruptRunError):
    """A score is NaN or infinite. Such a score must never become a rank or an answer."""

    def __init__(self, kind: str) -> None:
        super().__init__(f"a {kind} score is not finite, so the weights are corrupt")


class DivergedError(KbtextError):
    """The loss or a validation score became NaN or infinite during training."""

    def __init__(self, epoch: int, learning_rate: float) -> None:
        super().__init__(
            f"training diverged in epoch {epoch}: the loss or a score is no longer finite. Lower "
            f"--learning_rate (now {learning_rate:g}) or --init_scale"
        )
