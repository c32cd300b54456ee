import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pytest

from kbtext.align.__main__ import main
from kbtext.data.datasets import SAMPLE, SAMPLE_TEXT
from kbtext.data.sentences import get_sentences_path

SCRIPT_PATH = Path(__file__).parents[2] / "tools" / "align_clueweb.py"


@pytest.fixture
def run_align(tmp_path, output_path):
    """Run the command on `extracts`, with the sample dataset."""

    def run_align(extracts, *flags):
        file = tmp_path / "extracts.tsv"
        file.write_text(extracts, encoding="utf-8")
        main(["--extracts", str(file), "--out", str(output_path), *flags])

    return run_align


@pytest.fixture
def capture_error(run_align, capsys):
    def capture_error(*arguments):
        with pytest.raises(SystemExit, match="1"):
            run_align(*arguments)
        return capsys.readouterr().err

    return capture_error


def test_count_is_number_of_sentences(nlp, run_align, output_path, capsys):
    output_path.write_text("old")
    run_align("Spain\tSpain is in Europe. It is in Europe, and it is in Europe.\n", "--overwrite")
    assert "Spain\t[XXX]:<-nsubj>:is:<prep>:in:<pobj>:[YYY]\tEurope\t2\n" in output_path.read_text()
    assert (
        "[YYY]\tEurope\t0\t5\t12\t18\tSpain is in Europe.\n"
        in get_sentences_path(output_path).read_text()
    )
    assert "valid triples with a mention" in capsys.readouterr().out


def test_read_flags_apply_to_dataset_aliases_and_extracts(nlp, tmp_path, output_path):
    places = ["Besançon", "France", "Spain", "Europe", "Paris"]
    tables = {
        "facts": ["a:b:verb", *(f"{a}:{b}:near" for a, b in combinations(places, 2))],
        "aliases": ["other:place", "Gaul:France"],
        "extracts": ["year:place:body", "1999:Besançon:Besançon lies in Gaul."],
    }
    for name, lines in tables.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(lines), encoding="cp1252")
    flags = {
        "dataset": tmp_path / "facts.txt",
        "extracts": tmp_path / "extracts.txt",
        "columns": "a,verb,b;aliases=place,other;extracts=place,body",
        "delimiter": ":",
        "encoding": "cp1252",
        "out": output_path,
    }
    main([f"--{name}={value}" for name, value in flags.items()])
    expected = "Besançon\t[XXX]:<-nsubj>:lies:<prep>:in:<pobj>:[YYY]\tFrance\t1\n"
    assert output_path.read_text(encoding="utf-8") == expected


def test_sample_text_matches_aligner_output(nlp, output_path):
    main(["--extracts", str(SAMPLE / "extracts.tsv"), "--out", str(output_path)])
    assert output_path.read_bytes() == SAMPLE_TEXT.read_bytes()
    assert (
        get_sentences_path(output_path).read_bytes() == get_sentences_path(SAMPLE_TEXT).read_bytes()
    )


@pytest.mark.parametrize(
    ("extracts", "cause"),
    [
        ("Spain\tNothing here.\n", "mentions no entity"),
        ("Spain\tSpain is warm. France is too.\n", "no sentence mentions two"),
        ("Spain\tSpain" + " and" * 200 + " Europe\n", "too long"),
        ("Spain\tSpain lies in Europe.\n", "longer than --max_arcs"),
    ],
)
def test_empty_result_reports_cause(nlp, capture_error, output_path, extracts, cause):
    assert cause in capture_error(extracts, "--max_arcs", "1")
    assert not output_path.exists()
    assert not get_sentences_path(output_path).exists()


def test_existing_output_is_not_overwritten(capture_error, output_path):
    output_path.write_text("existing")
    assert "--overwrite" in capture_error("Spain\tSpain borders France.\n")
    assert output_path.read_text() == "existing"


def test_input_file_is_never_overwritten(capture_error, tmp_path):
    input_path = str(tmp_path / "extracts.tsv")
    assert "differ from extracts" in capture_error(
        "Spain\tIt is.\n", "--out", input_path, "--overwrite"
    )


def test_missing_model_error_includes_install_command(capture_error):
    error = capture_error("Spain\tSpain borders France.\n", "--spacy_model", "xx_absent_sm")
    assert "-m spacy download xx_absent_sm" in error


def test_model_without_parser_is_rejected(capture_error, blank_nlp, tmp_path):
    blank_nlp.to_disk(tmp_path / "blank")
    error = capture_error(
        "Spain\tSpain borders France.\n", "--spacy_model", str(tmp_path / "blank")
    )
    assert "dependency parser" in error


@pytest.mark.parametrize("program", [["-m", "kbtext.align"], [str(SCRIPT_PATH)]])
def test_input_files_are_validated_before_spacy_is_imported(program, tmp_path, output_path):
    flags = ["--extracts", str(tmp_path / "absent.tsv"), "--out", str(output_path)]
    command = [sys.executable, "-X", "importtime", *program, *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 1
    assert "absent.tsv" in result.stderr
    assert imported.isdisjoint({"spacy", "tensorflow"})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--spans a --workers 2", "workers: applies only with warc"),
        ("--warc a", "facc1: required with warc"),
        ("--warc a --facc1 b --workers 0", "workers: expected an integer of at least 1"),
        ("--warc a --facc1 b --min_confidence 90", "from 0 to 1"),
        ("--warc a --facc1 b --workers 2 --scheduler c", "not both"),
        ("--warc a --facc1 b --scheduler http://c:1", "like tcp://HOST:8786"),
    ],
)
def test_invalid_flags_are_rejected(flags, message, output_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        main([*flags.split(), "--out", str(output_path)])
    assert message in capsys.readouterr().err
