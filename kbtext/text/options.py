"""The settings that tokenizers and text models need."""

from dataclasses import dataclass

from kbtext.registry import ENCODERS, EncoderSpec


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """The settings of the same names. Build it with `settings.select(TextOptions)`."""

    seed: int
    encoder: str
    word_vectors: str | None
    word_dim: int
    filters: int
    window: int
    bases: int
    max_path_tokens: int
    max_sentence_tokens: int
    min_word_count: int
    init_scale: float
    init_identity: bool
    reader_epochs: int
    encoding: str | None = None

    @property
    def encoder_spec(self) -> EncoderSpec:
        """The specification of `encoder`."""
        return ENCODERS[self.encoder]
