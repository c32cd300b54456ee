"""The scorers, losses, text encoders and evidence sources that a setting can name.

A specification describes a component without importing it, so settings are validated before
TensorFlow loads. A run stores only the names of its components, never a module path.
"""

import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Literal

import yaml

from kbtext.errors import InvalidArgumentError, MissingComponentError
from kbtext.utils.resources import CONFIG_DIRECTORY


@dataclass(frozen=True)
class ComponentSpec:
    """A component's `implementation`: a class or a function, or its address as `module:name`."""

    implementation: Callable[..., Any] | str

    def load(self) -> Any:
        """Return the class or the function, importing its module if necessary."""
        if isinstance(self.implementation, str):
            return pkgutil.resolve_name(self.implementation)
        return self.implementation


@dataclass(frozen=True)
class ScorerSpec(ComponentSpec):
    """The specification of a scoring function.

    Attributes:
        defaults: Settings that replace the general defaults. Recipes and flags override them.
        is_composable: Whether it composes a path of relations into one relation.
        has_relations: Whether the score depends on the relation.
        has_embeddings: Whether the score depends on the entities.
        requires_even_dim: Whether it stores complex numbers as pairs of reals.
    """

    defaults: Mapping[str, Any] = field(default_factory=dict)
    is_composable: bool = False
    has_relations: bool = True
    has_embeddings: bool = True
    requires_even_dim: bool = False


@dataclass(frozen=True)
class LossSpec(ComponentSpec):
    """The specification of a loss function.

    Attributes:
        uses_margin: Whether it reads the setting `margin`, which `tune` then searches.
        supports_hard_negatives: Whether it applies the negatives' importance weights, which
            `near_negatives` and `inverse_negatives` require.
    """

    uses_margin: bool = False
    supports_hard_negatives: bool = False


@dataclass(frozen=True)
class EncoderSpec(ComponentSpec):
    """The specification of a text encoder.

    Attributes:
        input_kind: The tokens of a dependency path, those of a sentence, or one id for each path.
    """

    input_kind: Literal["path", "sentence", "path_id"] = "path"

    @property
    def reads_sentences(self) -> bool:
        """Whether it needs the aligner's file of sentences."""
        return self.input_kind == "sentence"

    @property
    def has_words(self) -> bool:
        """Whether its tokens are words, which pretrained vectors can initialize."""
        return self.input_kind != "path_id"


@dataclass(frozen=True)
class SourceSpec(ComponentSpec):
    """The specification of an evidence source.

    Attributes:
        requires_text: Whether it needs the textual triples and the relation classifier.
        requires_descriptions: Whether it needs the descriptions of the entities.
        requires_composition: Whether it needs a composable scorer.
        enables_single_hop_paths: Whether it lets other sources use relation paths of one hop.
    """

    requires_text: bool = False
    requires_descriptions: bool = False
    requires_composition: bool = False
    enables_single_hop_paths: bool = False


class Registry[Spec: ComponentSpec]:
    """Specifications by name: built in, registered by a script, or provided by an entry point."""

    def __init__(
        self, kind: str, spec_class: type[Spec], built_in: dict[str, Spec], group: str | None = None
    ) -> None:
        self.kind, self.built_in = kind, built_in
        self._spec_class, self._group = spec_class, group
        self._specs = dict(built_in)

    @property
    def names(self) -> list[str]:
        """All available names, the built-in ones first. Listing them imports nothing."""
        return list(self._specs | self._find_entry_points())

    def __contains__(self, name: str) -> bool:
        return name in self._specs or name in self._find_entry_points()

    def __getitem__(self, name: str) -> Spec:
        if name not in self._specs:
            self._specs[name] = self._load_entry_point(name)
        return self._specs[name]

    def register(self, name: str, spec: Spec) -> None:
        """Add `spec` under `name`, or replace an earlier registration that is not built in."""
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name)):
            raise InvalidArgumentError(
                f"name: expected letters, digits, '_', '.' or '-'; got {name!r}"
            )
        if name.lower() in self.built_in:
            raise InvalidArgumentError(f"name: {name!r} is a built-in {self.kind}")
        self._specs[name.lower()] = spec

    def _find_entry_points(self) -> dict[str, metadata.EntryPoint]:
        entry_points = metadata.entry_points(group=self._group) if self._group else ()
        return {entry_point.name.lower(): entry_point for entry_point in entry_points}

    def _load_entry_point(self, name: str) -> Spec:
        if (entry_point := self._find_entry_points().get(name)) is None:
            raise MissingComponentError(
                f"the {self.kind} {name!r} is not available. Install the package that provides it "
                f"as an entry point in {self._group}, or call kbtext.register_{self.kind} first"
            )
        try:
            component = entry_point.load()
        except (ImportError, AttributeError) as error:
            raise MissingComponentError(
                f"the {self.kind} {name!r} cannot be imported from {entry_point.value}: {error}"
            ) from error
        return component if isinstance(component, self._spec_class) else self._spec_class(component)


def _create_scorer_specs() -> dict[str, ScorerSpec]:
    defaults = yaml.safe_load((CONFIG_DIRECTORY / "scorers" / "defaults.yaml").read_bytes())
    composable, no_relations = {"is_composable": True}, {"has_relations": False}
    scorers: dict[str, tuple[str, dict[str, Any]]] = {
        "modele-x": ("formulas:ModelEX", composable),
        "modele-xl": ("formulas:StructuredEmbedding", {}),
        "modele": ("formulas:ModelE", {}),
        "transe": ("formulas:TransE", composable),
        "transh": ("formulas:TransH", {}),
        "transr": ("formulas:TransR", {}),
        "stranse": ("formulas:STransE", {}),
        "structured-embedding": ("formulas:StructuredEmbedding", {}),
        "rotate": ("formulas:RotatE", composable | {"requires_even_dim": True}),
        "distmult": ("formulas:DistMult", composable),
        "complex": ("formulas:ComplEx", composable | {"requires_even_dim": True}),
        "bilinear": ("formulas:Bilinear", composable),
        "unstructured": ("formulas:Unstructured", no_relations),
        "unstructured-dot": ("formulas:UnstructuredDot", no_relations),
        "bilinear-linear": ("networks:BilinearLinear", {}),
        "single-layer": ("networks:SingleLayer", {}),
        "ntn": ("networks:NTN", {}),
        "none": ("formulas:ZeroScorer", no_relations | {"has_embeddings": False}),
    }
    return {
        name: ScorerSpec(f"kbtext.scorers.{address}", defaults.get(name, {}), **properties)
        for name, (address, properties) in scorers.items()
    }


SCORERS = Registry("scorer", ScorerSpec, _create_scorer_specs(), "kbtext.scorers")

LOSSES = Registry(
    "loss",
    LossSpec,
    {
        "softmax": LossSpec(
            "kbtext.training.losses:compute_softmax_loss", supports_hard_negatives=True
        ),
        "margin": LossSpec("kbtext.training.losses:compute_margin_loss", uses_margin=True),
        "logistic": LossSpec("kbtext.training.losses:compute_logistic_loss"),
        "squared": LossSpec("kbtext.training.losses:compute_squared_loss"),
        "self-adversarial": LossSpec("kbtext.training.losses:compute_self_adversarial_loss"),
    },
    "kbtext.losses",
)

ENCODERS = Registry(
    "encoder",
    EncoderSpec,
    {
        "path-cnn": EncoderSpec("kbtext.text.sequence_encoders:ConvolutionEncoder", "path"),
        "sentence-cnn": EncoderSpec("kbtext.text.sequence_encoders:ConvolutionEncoder", "sentence"),
        "bag": EncoderSpec("kbtext.text.sequence_encoders:BagEncoder", "path"),
        "lookup": EncoderSpec("kbtext.text.sequence_encoders:BagEncoder", "path_id"),
    },
)

# A run's signals are computed and stored in this order.
SOURCES = Registry(
    "evidence source",
    SourceSpec,
    {
        "text": SourceSpec("kbtext.evidence.text:compute_text_signals", requires_text=True),
        "mentions": SourceSpec(
            "kbtext.evidence.mentions:compute_mention_signals", requires_descriptions=True
        ),
        "nodes": SourceSpec("kbtext.evidence.nodes:compute_node_signals"),
        "peers": SourceSpec("kbtext.evidence.peers:compute_peer_signals"),
        "links": SourceSpec(
            "kbtext.evidence.links:compute_link_signals", enables_single_hop_paths=True
        ),
        "model-n": SourceSpec("kbtext.evidence.links:compute_model_n_signals"),
        "model-f": SourceSpec("kbtext.evidence.factors:compute_model_f_signals"),
        "paths": SourceSpec("kbtext.evidence.paths:compute_path_signals"),
        "rules": SourceSpec("kbtext.evidence.rules:compute_rule_signals"),
        "ptranse": SourceSpec(
            "kbtext.evidence.ptranse:compute_ptranse_signals", requires_composition=True
        ),
    },
)


def register_scorer(
    name: str, cls: type, *, defaults: Mapping[str, Any] | None = None, is_composable: bool = False
) -> None:
    """Make a scorer available to this process as the setting `scorer=name`.

    Args:
        name: The name by which settings and stored runs refer to it. Case is ignored.
        cls: A subclass of `kbtext.scorers.Scorer`.
        defaults: Settings that suit this scorer, such as `{"n3": 0.01}`. They replace the general
            defaults, and recipes and flags override them.
        is_composable: Whether `cls` composes relations, as path queries and path losses require.

    Raises:
        InvalidArgumentError: If `name` is malformed or built in, or `cls` is not a scorer class.
    """
    if not (isinstance(cls, type) and hasattr(cls, "score_entities")):
        raise InvalidArgumentError(
            f"cls: expected a subclass of kbtext.scorers.Scorer; got {cls!r}"
        )
    SCORERS.register(name, ScorerSpec(cls, dict(defaults or {}), is_composable))


def register_loss(
    name: str, function: Callable[..., Any], *, supports_hard_negatives: bool = False
) -> None:
    """Make a loss available to this process as the setting `loss=name`.

    Args:
        name: The name by which settings and stored runs refer to it. Case is ignored.
        function: Takes `(positive_scores, negative_scores, log_weights, settings)` and returns a
            tensor of shape `(triple_count,)`. `positive_scores` has that shape too. The next two
            have shape `(triple_count, negative_count)`, and a negative whose log weight is `-inf`
            must not count. XLA compiles the function, so it may use only TensorFlow operations.
        supports_hard_negatives: Whether `function` weights each negative by its log weight, as the
            settings `near_negatives` and `inverse_negatives` require.

    Raises:
        InvalidArgumentError: If `name` is malformed or built in, or `function` does not take
            those four arguments.
    """
    try:
        inspect.signature(function).bind(None, None, None, None)
    except TypeError:
        raise InvalidArgumentError(
            "function: expected a callable of (positive_scores, negative_scores, log_weights, "
            f"settings); got {function!r}"
        ) from None
    LOSSES.register(name, LossSpec(function, supports_hard_negatives=supports_hard_negatives))
