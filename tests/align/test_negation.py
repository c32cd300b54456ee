import re
import subprocess
import sys

import pytest

from kbtext.align.counters import Counters
from kbtext.align.documents import Document, Mention
from kbtext.align.paths import path_between
from kbtext.align.pipeline import align_documents
from kbtext.config import Settings
from kbtext.data.datasets import load_dataset
from kbtext.data.textual import read_textual_triples
from kbtext.errors import InvalidDataError
from kbtext.runs.inputs import read_training_data


@pytest.mark.parametrize(
    ("text", "negated", "affirmed"),
    [
        ("Ann wasn't born in Rome.", "Rome", ""),
        ("Ann didn’t visit Rome.", "Rome", ""),
        ("Ann cannot live in Rome.", "Rome", ""),
        ("Ann has never been to Rome or Oslo.", "Rome Oslo", ""),
        ("Ann has no office in Rome.", "Rome", ""),
        ("Ann is no longer in Rome.", "Rome", ""),
        ("Ann left without visiting Rome.", "Rome", ""),
        ("Neither Ann nor Bob lives in Rome.", "Rome", ""),
        ("Neither Bob nor Ann lives in Rome.", "Rome", ""),
        ("Ann lives in neither Rome nor Oslo.", "Rome Oslo", ""),
        ("Ann did not visit Rome or live in Oslo.", "Rome Oslo", ""),
        ("It is not true that Ann lives in Rome.", "Rome", ""),
        ("Ann was born in Rome, not Oslo.", "Oslo", "Rome"),
        ("Ann was born in Rome, not in Oslo.", "Oslo", "Rome"),
        ("Ann visited Rome but not Oslo.", "Oslo", "Rome"),
        ("Ann was not born in Rome but in Oslo.", "Rome", "Oslo"),
        ("Ann did not visit Rome but lived in Oslo.", "Rome", "Oslo"),
        ("Ann visited not only Rome but also Oslo.", "", "Rome Oslo"),
        ("Ann, who lives in Rome, did not sing.", "", "Rome"),
        ("Ann recorded Never Again in Rome.", "", "Rome"),
    ],
)
def test_negation_applies_only_to_its_scope(nlp, text, negated, affirmed):
    mentions = [Mention(*name.span(), name[0]) for name in re.finditer("Ann|Rome|Oslo", text)]
    triples = align_documents([Document(text, mentions)], nlp, Counters(), max_arcs=5)
    actual = {triple.tail: "<negated>" in triple.path for triple in triples if triple.head == "Ann"}
    assert actual == dict.fromkeys(negated.split(), True) | dict.fromkeys(affirmed.split(), False)


def test_negator_inside_mention_is_ignored(nlp):
    assert "<negated>" not in path_between("No Doubt played in Rome.", (0, 8), (19, 23), nlp)


def test_path_between_keeps_negation_in_both_directions(nlp):
    text, ann, rome = "Ann never left Rome.", (0, 3), (15, 19)
    suffix = ":never:<negated>:[YYY]"
    assert path_between(text, ann, rome, nlp) == f"[XXX]:<-nsubj>:left:<dobj>{suffix}"
    assert path_between(text, rome, ann, nlp) == f"[XXX]:<-dobj>:left:<nsubj>{suffix}"


def test_negated_path_is_written_but_never_reaches_training(nlp, tmp_path, output_path):
    (tmp_path / "a.txt").write_text("Peru does not border Chile. Spain borders France.")
    flags = ["--documents", tmp_path / "a.txt", "--out", output_path]
    summary = subprocess.check_output([sys.executable, "-m", "kbtext.align", *flags], text=True)
    assert re.search(r"negated, so not used in training +1\n", summary)
    negated_line, _ = output_path.read_text().splitlines()
    assert negated_line == "Peru\t[XXX]:<-nsubj>:border:<dobj>:not:<negated>:[YYY]\tChile\t1"

    data = read_training_data(Settings(text=str(output_path)))
    assert [data.graph.entities[head] for head in data.text.heads] == ["Spain"]
    assert len(data.text.paths) == 1
    assert data.sentences.texts.to_pylist() == ["Spain borders France."]

    output_path.write_text(negated_line)
    with pytest.raises(InvalidDataError, match="every path is negated"):
        read_textual_triples(output_path, load_dataset(None))
