"""Every setting of a run. Flags, recipes, `--help` and the reference page all derive from it."""

import os
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from kbtext.registry import ENCODERS, LOSSES, SCORERS, SOURCES, EncoderSpec, LossSpec, ScorerSpec

STORED_CONTEXT = "stored"
"""The validation context of settings that are read from a run."""
STORED_DEFAULTS = {"annotations": False, "group_mirrors": False, "keep_source_data": False}
"""The values that a run or a search used if its stored settings predate these names."""

_GROUPS = (
    "Common",
    "Data",
    "Model",
    "Initialization",
    "Loss and regularization",
    "Negative sampling",
    "Optimization and validation",
    "Text",
    "Relation paths",
    "Evidence and reranking",
)
_COMMON, _DATA, _MODEL, _INITIALIZATION, _LOSS, _NEGATIVES, _TRAINING, _TEXT, _PATHS, _EVIDENCE = (
    _GROUPS
)

_NO_SOURCES = "none"
_WHOLE_TABLE_SETTINGS = (
    *("descriptions", "rerank", "refit"),
    *("start_from", "entity_vectors", "name_vectors"),
)
_MIN_DEFAULT_STEPS, _MIN_DEFAULT_EPOCHS, _STEPS_PER_VALIDATION = 6000, 5, 200

_PATH_VALIDATOR = BeforeValidator(lambda x: os.fspath(x) if isinstance(x, os.PathLike) else x)
_Path = Annotated[str | None, _PATH_VALIDATOR]
_Names = Annotated[
    str | None,
    BeforeValidator(lambda x: ",".join(map(str, x)) if isinstance(x, list | tuple) else x),
]


def _define(group: str, default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group}, **limits)


class Settings(BaseModel):
    """The validated, immutable settings of a run. The settings reference describes each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    dataset: _Path = _define(
        _COMMON,
        None,
        "A named dataset, a directory with train, valid and test files, or one file to split. By "
        "default, the bundled sample and its text are used.",
    )
    text: _Path = _define(
        _COMMON, None, "A file of textual triples, as `kbtext align` writes them."
    )
    descriptions: _Path = _define(
        _COMMON,
        None,
        "A table of entities and text about them. It adds a description retriever, mention "
        "evidence and the reranker, and lets an entity without facts be queried.",
    )
    scorer: str = _define(
        _COMMON,
        "modele-x",
        "The scoring function, or a sum of several, such as modele+distmult. With neither --scorer "
        "nor --config, the model, the evidence and the reranker are chosen from the data, and "
        "those choices replace the defaults shown here.",
    )
    dim: int = _define(
        _COMMON, 100, "The size of an entity embedding, for each scorer of a sum.", ge=1
    )
    epochs: int | None = _define(
        _COMMON,
        None,
        "The total number of passes over the training triples, including those before a --resume. "
        "By default, enough for 6,000 steps, and at least 5.",
        ge=1,
    )
    evidence: str = _define(
        _COMMON,
        _NO_SOURCES,
        "Sources of graph and text features to add to the embedding scores after training: any of "
        f"{', '.join(SOURCES.names)}, joined by +. Without --scorer or --config, they are chosen "
        "from the data.",
    )
    seed: int = _define(
        _COMMON, 0, "The seed of the initial weights and of all sampling.", ge=0, lt=2**32
    )

    columns: _Names = _define(
        _DATA,
        None,
        "The head, relation and tail columns of the facts, by name or by position from 1. Two "
        "columns are a head and a tail. By default, the header identifies them. For a side "
        "file, add an entry such as ;names=id,title.",
    )
    delimiter: str | None = _define(
        _DATA,
        None,
        "The field separator of text tables: one character, tab or space. By default, it is "
        "detected.",
    )
    encoding: str | None = _define(
        _DATA, None, "The encoding of text files, such as utf-16 or cp1252. By default, UTF-8."
    )
    annotations: bool = _define(
        _DATA,
        True,
        "Read the weights, truth values, splits, types and names that accompany the facts, and "
        "the file train_negatives.",
    )
    split_seed: int | None = _define(
        _DATA,
        None,
        "The seed that splits the facts, so that runs with different seeds can share a test set. "
        "By default, the value of seed.",
        ge=0,
        lt=2**32,
    )
    valid_fraction: float | None = _define(
        _DATA,
        None,
        "The fraction of the facts to hold out for valid. By default, 0.1, up to 20,000 facts.",
        gt=0,
        lt=1,
    )
    test_fraction: float | None = _define(
        _DATA,
        None,
        "The fraction of the facts to hold out for test. By default, 0.1, up to 20,000 facts.",
        gt=0,
        lt=1,
    )
    group_mirrors: bool = _define(
        _DATA,
        True,
        "When splitting, keep each fact of a symmetric or inverse relation with its mirror.",
    )

    distance: Literal["l1", "l2"] = _define(
        _MODEL, "l2", "The norm of a scorer that measures a distance."
    )
    slices: int = _define(
        _MODEL, 4, "The number of tensor slices in ntn, or of hidden units in single-layer.", ge=1
    )
    reverse_sign: bool = _define(
        _MODEL, False, "Negate the score, so that true triples have large distances."
    )
    reciprocal: bool = _define(
        _MODEL, True, "Learn an inverse of each relation, and use it to rank heads."
    )
    unit_entities: bool = _define(
        _MODEL, False, "Rescale entity embeddings to unit norm after each step."
    )
    tanh_entities: bool = _define(_MODEL, False, "Apply tanh to entity embeddings before scoring.")

    init_scale: float = _define(
        _INITIALIZATION, 1e-3, "The standard deviation of the initial weights.", gt=0
    )
    init_identity: bool = _define(
        _INITIALIZATION, False, "Center each relation's initial weights on the identity operator."
    )
    init_head: float = _define(
        _INITIALIZATION,
        0.0,
        "Add this multiple of the identity to the initial operator on the head.",
        ge=0,
    )
    start_from: _Path = _define(
        _INITIALIZATION,
        None,
        "A run to warm-start from. Its weights initialize the entities and relations that it has.",
    )
    keep_source_data: bool = _define(
        _INITIALIZATION,
        True,
        "With start_from, add that run's facts, fact weights, known negatives, names and types to "
        "the dataset, which then needs only the new facts.",
    )
    entity_vectors: _Path = _define(
        _INITIALIZATION,
        None,
        "A file of pretrained vectors, by label or name, that initialize the entities. If their "
        "size is not dim, a linear projection is learned.",
    )
    name_vectors: _Path = _define(
        _INITIALIZATION,
        None,
        "A file of word vectors. An entity is initialized to the mean over the words of its name.",
    )

    loss: str = _define(
        _LOSS, "softmax", "The loss that compares a true triple with its negatives."
    )
    margin: float = _define(_LOSS, 1.0, "The margin of the margin loss.", gt=0)
    logit_scale: float = _define(
        _LOSS, 1.0, "The factor from scores to logits, in every loss except margin.", gt=0
    )
    logit_offset: float = _define(
        _LOSS, 0.0, "The offset of the logits, which lets a negated distance become positive."
    )
    square_scores: bool = _define(
        _LOSS, False, "Square the scores in the loss, keeping their sign. Ranking is unaffected."
    )
    adversarial_temperature: float = _define(
        _LOSS,
        1.0,
        "How strongly the self-adversarial loss weights the negatives with the highest scores.",
        ge=0,
    )
    relation_weight: float = _define(
        _LOSS, 0.25, "The weight of the relation prediction loss.", ge=0
    )
    known_negative_weight: float = _define(
        _LOSS, 1.0, "The weight of a known negative of train, relative to a fact.", ge=0
    )
    n3: float = _define(_LOSS, 0.0, "The weight of the N3 penalty on a triple's vectors.", ge=0)
    relation_l2: float = _define(
        _LOSS, 0.0, "The weight of the squared L2 norm of a triple's relation.", ge=0
    )
    dropout: float = _define(
        _LOSS, 0.0, "The dropout rate on a training triple's entities.", ge=0, lt=1
    )

    shared_negatives: bool = _define(
        _NEGATIVES,
        True,
        "Sample one set of negatives for the whole batch. Otherwise each triple has separate "
        "negatives, none of which forms a training triple.",
    )
    negatives: int = _define(
        _NEGATIVES,
        512,
        "The number of negative heads, and of negative tails, for a triple. If the graph has no "
        "more entities than this, the shared negatives are all the entities.",
        ge=1,
    )
    relation_negatives: int = _define(
        _NEGATIVES, 64, "The number of negative relations for a triple.", ge=1
    )
    frequent_share: float = _define(
        _NEGATIVES,
        0.5,
        "The fraction of shared negatives that is sampled by frequency in train, not uniformly.",
        ge=0,
        lt=1,
    )
    near_negatives: int = _define(
        _NEGATIVES,
        0,
        "The number of additional hard negatives for each side, sampled from the neighbors of the "
        "other side's entity. Requires the softmax loss and shared negatives.",
        ge=0,
    )
    inverse_negatives: bool = _define(
        _NEGATIVES,
        False,
        "Also use the inverse of each negative relation. Requires the softmax loss and shared "
        "negatives.",
    )
    negative_types: Literal["none", "train", "file"] = _define(
        _NEGATIVES,
        "none",
        "Restrict negative heads and tails to the relation's domain and range, as observed in "
        "train or as given by the dataset's types file.",
    )

    optimizer: Literal["adagrad", "sgd"] = _define(
        _TRAINING, "adagrad", "The optimizer of the embeddings."
    )
    learning_rate: float = _define(
        _TRAINING, 0.1, "The learning rate, applied to the loss summed over the batch.", gt=0
    )
    batch_size: int = _define(_TRAINING, 1024, "The maximum number of triples in a batch.", ge=1)
    min_batches: int = _define(
        _TRAINING,
        20,
        "The minimum number of batches in an epoch, which gives small graphs smaller batches. "
        "Setting batch_size alone changes it to 1.",
        ge=1,
    )
    block_size: int = _define(
        _TRAINING,
        1,
        "The number of triples of one relation that are batched together and share one copy of "
        "its parameters.",
        ge=1,
    )
    average_weights: bool = _define(
        _TRAINING,
        False,
        "Validate and keep a weighted average of the epochs' weights, which favors later epochs.",
    )
    validate_every: int | None = _define(
        _TRAINING,
        None,
        "The number of epochs between validations. Each one saves a checkpoint. By default, "
        "enough for 200 steps.",
        ge=1,
    )
    patience: int = _define(
        _TRAINING, 5, "Stop after this many validations without a higher MRR.", ge=1
    )
    valid_sample: int = _define(
        _TRAINING, 5000, "The maximum number of triples that a validation ranks.", ge=1
    )
    devices: int = _define(
        _TRAINING,
        1,
        "The number of local GPUs, or else of logical CPU devices, that split each batch.",
        ge=1,
    )
    shards: int = _define(
        _TRAINING,
        1,
        "The number of parts into which the entity table and its optimizer state are split. Above "
        "1, it must equal the number of workers in TF_CONFIG, and the run has embeddings alone.",
        ge=1,
    )

    text_weight: float | None = _define(
        _TEXT,
        None,
        "The weight of the text losses. By default, 0.3 if there is text, and otherwise 0.",
        ge=0,
    )
    text_mix: float = _define(
        _TEXT,
        0.5,
        "The mix of the two text losses: 1 is text as regularization, and 0 is text as relation.",
        ge=0,
        le=1,
    )
    text_regularization: Literal["distance", "margin"] = _define(
        _TEXT,
        "distance",
        "Minimize the distance from an encoded text to its relation, or require that relation to "
        "be nearer than others by text_margin.",
    )
    text_margin: float = _define(
        _TEXT, 1.0, "The margin of text_regularization, in squared distance.", gt=0
    )
    text_pull: float = _define(
        _TEXT,
        0.0,
        "The fraction of the text regularization's gradient that reaches the relation embeddings. "
        "At 0, that loss trains only the encoder.",
        ge=0,
        le=1,
    )
    text_batch_size: int | None = _define(
        _TEXT, None, "The number of textual triples in a step. By default, the batch size.", ge=1
    )
    text_counts: Literal["none", "log", "linear"] = _define(
        _TEXT, "none", "How a textual triple's count affects its sampling probability."
    )
    text_both_ways: bool = _define(
        _TEXT, True, "Also train on each text reversed, from its tail to its head."
    )
    encoder: str = _define(_TEXT, "path-cnn", "The text encoder.")
    word_vectors: _Path = _define(
        _TEXT, None, "A file of vectors that initialize the encoder's words and set their size."
    )
    text_learning_rate: float = _define(
        _TEXT, 0.03, "The Adagrad learning rate of the encoder.", gt=0
    )
    word_dim: int = _define(_TEXT, 16, "The size of a word or dependency arc embedding.", ge=1)
    filters: int = _define(
        _TEXT, 64, "The number of CNN filters, or the vector size of bag and lookup.", ge=1
    )
    window: int = _define(_TEXT, 3, "The number of tokens that a CNN filter spans.", ge=1)
    bases: int = _define(
        _TEXT,
        8,
        "The number of basis matrices that the encoder combines, for scorers with matrices.",
        ge=1,
    )
    max_path_tokens: int = _define(
        _TEXT, 13, "A dependency path with more tokens is truncated in the middle.", ge=3
    )
    description_model: Annotated[str, _PATH_VALIDATOR] = _define(
        _TEXT,
        "sentence-transformers/all-MiniLM-L6-v2",
        "The sentence embedding model for descriptions: a name on Hugging Face, or a directory.",
        min_length=1,
    )
    max_sentence_tokens: int = _define(
        _TEXT, 24, "A sentence with more tokens is truncated in the middle.", ge=6
    )
    min_word_count: int = _define(
        _TEXT, 2, "A word that occurs in fewer distinct texts becomes the unknown token.", ge=1
    )

    path_weight: float = _define(
        _PATHS,
        0.0,
        "The weight of the loss that treats a random walk as a triple of its composed relations.",
        ge=0,
    )
    path_length: int = _define(
        _PATHS, 3, "The maximum number of hops in a random walk.", ge=2, le=10
    )
    chain_weight: float = _define(
        _PATHS,
        0.0,
        "The weight of the PTransE loss, which moves a relation toward the relation paths that "
        "connect its entity pairs.",
        ge=0,
    )
    path_batch_size: int | None = _define(
        _PATHS,
        None,
        "The number of paths in a step, for each of those two losses. By default, the batch size.",
        ge=1,
    )

    evidence_fit: Literal["valid", "train"] = _define(
        _EVIDENCE,
        "valid",
        "The triples that fit the evidence weights and the reranker: valid, or a random slice of "
        "train, in which case a second model is trained without that slice.",
    )
    rerank: bool = _define(
        _EVIDENCE,
        False,
        "Reorder the best candidates of each query with a network over graph features. It is "
        "true without --scorer or --config.",
    )
    refit: bool = _define(
        _EVIDENCE,
        False,
        "After evaluation, train again on train, valid and test together, and predict with that "
        "model. Metrics still come from the first model. It is true for a single file without "
        "--scorer or --config.",
    )
    reader_epochs: int = _define(
        _EVIDENCE, 4, "The number of epochs for the relation classifier of text evidence.", ge=1
    )

    @field_validator("scorer", "loss", "encoder")
    @classmethod
    def _normalize_component(cls, value: str, info: ValidationInfo) -> str:
        registry: Any = {"scorer": SCORERS, "loss": LOSSES, "encoder": ENCODERS}[
            info.field_name or ""
        ]
        is_scorer = registry is SCORERS
        names = [name.strip().lower() for name in (value.split("+") if is_scorer else [value])]
        # A stored run opens without its loss. Looking up its scorer raises a more specific error.
        may_be_missing = info.context == STORED_CONTEXT and registry is not ENCODERS
        if not (may_be_missing or all(name in registry for name in names)):
            suffix = ", or a sum of them" if is_scorer else ""
            raise ValueError(f"expected one of {', '.join(registry.names)}{suffix}")
        return "+".join(names)

    @field_validator("evidence")
    @classmethod
    def _normalize_sources(cls, evidence: str) -> str:
        names = {name.strip() for name in evidence.lower().replace(",", "+").split("+")}
        if names != {_NO_SOURCES} and not names <= set(SOURCES.names):
            raise ValueError(f"expected none, or any of {', '.join(SOURCES.names)}, joined by +")
        return "+".join(name for name in SOURCES.names if name in names) or _NO_SOURCES

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        for name, spec in self.scorer_specs.items():
            if spec.requires_even_dim and self.dim % 2:
                raise ValueError(
                    f"scorer {name} stores complex numbers, so it needs an even dim; got {self.dim}"
                )
        if sum(map(bool, (self.entity_vectors, self.name_vectors, self.start_from))) > 1:
            raise ValueError("set only one of entity_vectors, name_vectors and start_from")
        if self.start_from and self.requires_second_model:
            raise ValueError(
                f"evidence_fit='train' cannot be combined with start_from={self.start_from!r}: "
                "that run trained on the held-out triples. Use --evidence_fit valid"
            )
        uses_composition = any(SOURCES[name].requires_composition for name in self.sources)
        if (self.path_weight or self.chain_weight or uses_composition) and self.composition_error:
            raise ValueError(
                "path_weight, chain_weight and ptranse evidence compose relations, but "
                + self.composition_error
            )
        if (self.near_negatives or self.inverse_negatives) and not (
            self.shared_negatives and self.loss_spec.supports_hard_negatives
        ):
            raise ValueError(
                "near_negatives and inverse_negatives need shared negatives, and a loss that "
                f"supports them, such as the softmax loss; got loss={self.loss!r}"
            )
        return self

    @model_validator(mode="after")
    def _check_fractions(self) -> Self:
        if (total := (self.valid_fraction or 0) + (self.test_fraction or 0)) >= 1:
            raise ValueError(f"valid_fraction + test_fraction: expected below 1; got {total:g}")
        return self

    @model_validator(mode="after")
    def _check_shards(self) -> Self:
        names = [name for name in _WHOLE_TABLE_SETTINGS if getattr(self, name)]
        if self.shards > 1 and (names := names + ["evidence"] * bool(self.sources)):
            raise ValueError(
                f"shards={self.shards} cannot be combined with {', '.join(names)}, which would "
                "need the whole entity table in one process"
            )
        return self

    @model_validator(mode="after")
    def _check_text(self) -> Self:
        if self.text_weight and not self.has_text:
            raise ValueError(
                f"text_weight is {self.text_weight}, but there is no text: pass --text FILE "
                "(`kbtext align` writes one), or omit text_weight"
            )
        if self.has_text_evidence and not self.has_text:
            raise ValueError("evidence includes text, but there is no text: pass --text FILE")
        if not self.descriptions and any(SOURCES[x].requires_descriptions for x in self.sources):
            raise ValueError("evidence includes mentions, so pass --descriptions FILE")
        if self.word_vectors and not self.encoder_spec.has_words:
            raise ValueError(f"the {self.encoder} encoder has no words: omit word_vectors")
        if self.window > self.max_path_tokens:
            raise ValueError(f"window {self.window} exceeds max_path_tokens {self.max_path_tokens}")
        return self

    def __repr_args__(self) -> list[tuple[str, Any]]:
        """Limit `repr` to the scorer and the values that differ from the general defaults."""
        return list(({"scorer": self.scorer} | self.model_dump(exclude_defaults=True)).items())

    @property
    def scorer_specs(self) -> dict[str, ScorerSpec]:
        """The specification of the scorer, or of each member of a sum, by name."""
        return {name: SCORERS[name] for name in self.scorer.split("+")}

    @property
    def loss_spec(self) -> LossSpec:
        """The specification of the loss."""
        return LOSSES[self.loss]

    @property
    def encoder_spec(self) -> EncoderSpec:
        """The specification of the text encoder."""
        return ENCODERS[self.encoder]

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of the evidence sources."""
        return tuple(name for name in self.evidence.split("+") if name != _NO_SOURCES)

    @property
    def has_embeddings(self) -> bool:
        """Whether embeddings contribute to the score. Otherwise only evidence does."""
        return any(spec.has_embeddings for spec in self.scorer_specs.values())

    @property
    def has_text(self) -> bool:
        """Whether there are textual triples. The bundled sample includes some."""
        return self.text is not None or self.dataset is None

    @property
    def has_text_evidence(self) -> bool:
        """Whether an evidence source needs the relation classifier."""
        return any(SOURCES[name].requires_text for name in self.sources)

    @property
    def requires_second_model(self) -> bool:
        """Whether the evidence weights or the reranker are fitted on a slice of train."""
        return self.evidence_fit == "train" and bool(
            self.sources or self.rerank or self.descriptions
        )

    @property
    def composition_error(self) -> str | None:
        """The reason why this model cannot compose relations, or None if it can."""
        if names := [name for name, spec in self.scorer_specs.items() if not spec.is_composable]:
            composable = ", ".join(name for name, x in SCORERS.built_in.items() if x.is_composable)
            return f"scorer {names[0]} cannot compose relations, as {composable} can"
        return "relations do not compose under reverse_sign" if self.reverse_sign else None

    def select[Options](self, options_class: type[Options]) -> Options:
        """Create the dataclass `options_class` from the settings that its fields name."""
        names = (field.name for field in fields(options_class))  # type: ignore[arg-type]
        return options_class(**{name: getattr(self, name) for name in names})

    def count_batches_per_epoch(self, triple_count: int) -> int:
        """Count the batches in an epoch over `triple_count` training triples."""
        return min(triple_count, max(self.min_batches, -(-triple_count // self.batch_size)))

    def count_triples_per_batch(self, triple_count: int) -> int:
        """Return the actual batch size for `triple_count` training triples."""
        return -(-triple_count // self.count_batches_per_epoch(triple_count))

    def resolve_data_defaults(self, triple_count: int) -> Self:
        """Return a copy with the defaults that depend on `triple_count`, the size of train."""
        batch_count = self.count_batches_per_epoch(triple_count)
        defaults = {
            "epochs": max(_MIN_DEFAULT_EPOCHS, -(-_MIN_DEFAULT_STEPS // batch_count)),
            "validate_every": -(-_STEPS_PER_VALIDATION // batch_count),
            "text_weight": 0.3 if self.has_text and self.has_embeddings else 0.0,
            "text_batch_size": self.count_triples_per_batch(triple_count),
            "path_batch_size": self.count_triples_per_batch(triple_count),
        }
        update = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        if not any(spec.has_relations for spec in self.scorer_specs.values()):
            update["relation_weight"] = 0.0  # That loss would be constant.
        return self.model_copy(update=update)


SETTING_GROUPS: dict[str, list[str]] = {
    group: [
        name
        for name, field in Settings.model_fields.items()
        if field.json_schema_extra == {"group": group}
    ]
    for group in _GROUPS
}
"""The names of the settings in each group, in the order of `--help`."""
