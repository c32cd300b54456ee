"""`kbtext train --documents`."""

import shutil
import subprocess
import sys

import pytest

import kbtext
from kbtext import train
from kbtext.data.datasets import SAMPLE


@pytest.mark.slow
def test_run_stands_alone_and_resumes(tmp_path, capsys):
    pytest.importorskip("en_core_web_sm")
    documents, run_directory = tmp_path / "documents.txt", tmp_path / "moved"
    documents.write_text("Ada Lovelace was born in London. Peru borders Chile.")
    data_flags = ["--dataset", str(SAMPLE), "--documents", str(documents)]
    model_flags = ["--scorer", "distmult", "--dim", "4", "--epochs", "1", "--text_weight", "0"]
    command = [sys.executable, "-m", "kbtext", "train", *data_flags, *model_flags]
    subprocess.run([*command, "--out", tmp_path / "run"], check=True)
    shutil.move(tmp_path / "run", run_directory)

    resume_flags = ["--resume", "--out", str(run_directory)]
    train.main([*resume_flags, *data_flags])
    documents.write_text("Peru borders Chile.")
    with pytest.raises(SystemExit):
        train.main([*resume_flags, *data_flags])
    assert "trained on other documents" in capsys.readouterr().err

    documents.unlink()
    (run_directory / "aligned.tsv").unlink()
    train.main(resume_flags)
    run = kbtext.load(run_directory)
    assert run.data.sentences.texts.to_pylist() == [
        "Ada Lovelace was born in London.",
        "Peru borders Chile.",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--text", "text.tsv"], "cannot be combined with --text"),
        (["--dataset", "-"], "reads the dataset twice"),
        (["--dim", "0"], "dim"),
        ([], "missing: no such file"),
    ],
)
def test_invalid_input_leaves_no_run(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        train.main(["--documents", "missing", *flags])
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
