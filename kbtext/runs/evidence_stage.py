"""Computes the signals of a trained model."""

import logging
from dataclasses import replace

from kbtext.data.textual import TextualTriples
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.signals import Signal
from kbtext.evidence.updates import SignalUpdate
from kbtext.runs.trained_model import TrainedModel
from kbtext.storage.checkpoint import ClassifierState
from kbtext.text.classifier_training import train_relation_classifier
from kbtext.text.corpus import Corpus, read_word_vectors
from kbtext.text.options import TextOptions
from kbtext.text.relation_classifier import RelationClassifier

log = logging.getLogger(__name__)


def compute_model_signals(
    model: TrainedModel,
    text: TextualTriples | None,
    corpus: Corpus | None,
    state: ClassifierState | None = None,
    update: SignalUpdate | None = None,
) -> tuple[dict[str, Signal], ClassifierState | None]:
    """Return the signals of `model.graph`, and the relation classifier that read `corpus`.

    That classifier is trained here, unless its `state` is given. `update` is as in
    `EvidenceContext`.
    """
    from kbtext.evidence.context import EvidenceContext  # scikit-learn is slow to import.
    from kbtext.evidence.sources import compute_signals

    settings, graph, classifier = model.settings, model.graph, None
    log.info("Computing evidence: %s", ", ".join(settings.sources))
    options = settings.select(TextOptions)
    if corpus and state:
        classifier = RelationClassifier.from_weights(corpus.tokens, options, state.weights)
    elif corpus and settings.has_text_evidence:
        word_vectors = read_word_vectors(corpus.tokens, options)
        classifier = train_relation_classifier(corpus, graph, options, word_vectors)
        state = ClassifierState(corpus.tokens.vocabulary, classifier.get_state())
    context = EvidenceContext(
        settings.sources, graph, text, model.composer, corpus, classifier, settings.rerank, update
    )
    return compute_signals(context), state


def recompute_evidence(
    model: TrainedModel,
    evidence: Evidence | None,
    text: TextualTriples | None,
    corpus: Corpus | None,
    state: ClassifierState | None = None,
    update: SignalUpdate | None = None,
) -> Evidence | None:
    """Return the weights of `evidence`, if any, with the signals of `compute_model_signals`."""
    if not evidence:
        return None
    signals, _ = compute_model_signals(model, text, corpus, state, update)
    fitted = evidence.weights[: len(signals)], evidence.cross_validated_mrr
    evidence = Evidence.from_signals(model.graph, signals, *fitted)
    return replace(evidence, baseline=update.baseline if update else None)
