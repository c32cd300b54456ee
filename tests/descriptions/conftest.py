"""A graph whose facts can be read from descriptions, and an encoder that needs no download."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

import kbtext
from kbtext.runs import description_stage
from tests.descriptions.people import DESCRIPTIONS, SPLITS, write_table


@pytest.fixture(scope="package")
def embedded_texts():
    """Replaces the language model by a bag of words, and records its inputs."""
    texts, vectorizer = [], HashingVectorizer(n_features=128, dtype=np.float32)

    def embed_texts(batch, model, progress):
        texts.extend(batch)
        return vectorizer.transform(batch).toarray()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(description_stage, "embed_texts", embed_texts)
        yield texts


@pytest.fixture(scope="package")
def described_run(tmp_path_factory, embedded_texts):
    directory = tmp_path_factory.mktemp("described")
    descriptions = write_table(directory / "descriptions.tsv", DESCRIPTIONS.items())
    settings = {"scorer": "complex", "dim": 16, "epochs": 15, "evidence": "nodes+rules+mentions"}
    kbtext.fit(dataset=SPLITS, descriptions=descriptions, out=directory / "run", **settings)
    return directory / "run"
