"""The pretrained language model, which is downloaded on first use."""

import keras_hub
import numpy as np
import pytest

import kbtext
from kbtext.text import description_encoder
from kbtext.text.description_encoder import embed_texts

MODEL = kbtext.Settings().description_model
TEXTS = ["Oslo: the capital of Norway", "Bergen: a Norwegian city", "", "a flute " * 200, "flute"]


def test_real_model_embeds_caches_and_resumes(tmp_path, monkeypatch):
    model = description_encoder._load_model(MODEL)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(description_encoder, "_load_model", lambda _: model)

    def interrupt(fraction, message):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embed_texts(TEXTS, MODEL, interrupt)
    fractions = []
    vectors = embed_texts(TEXTS, MODEL, lambda fraction, _: fractions.append(fraction))
    assert len(fractions) == 1  # Only the long text was left.

    rows = [0, 1, 3, 4]
    # keras-hub's own tokenizer, with no batching by length, is the reference.
    preprocessor_class = keras_hub.models.TextEmbedderPreprocessor
    preprocessor = preprocessor_class.from_preset(f"hf://{MODEL}", sequence_length=128)
    expected = model[0](preprocessor([TEXTS[row] for row in rows]))
    np.testing.assert_allclose(vectors[rows], expected, atol=1e-5)
    assert not vectors[2].any()
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[4] + 0.3

    monkeypatch.delattr(description_encoder, "_load_model")
    np.testing.assert_array_equal(embed_texts(TEXTS, MODEL), vectors)


def test_directory_without_model_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with pytest.raises(kbtext.InvalidArgumentError, match="description_model"):
        embed_texts(TEXTS, str(tmp_path))
