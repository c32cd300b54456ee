import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kbtext
from kbtext.evaluation.ranks_file import create_ranks_writer
from kbtext.ranking.ranks import Ranks
from tests.reference import create_random_graph

# It ranks by sparse evidence alone, so many candidates tie.
TIED_RUN = Path(__file__).parents[1] / "released/fixtures/0.1.0/none"


def run_evaluate(*flags):
    command = [sys.executable, "-m", "kbtext", "evaluate", TIED_RUN, *flags]
    # This makes TensorFlow log its oneDNN notice on any x86 processor.
    environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_ranks_and_tie_policies_match_brute_force(tmp_path):
    result = run_evaluate("--ranks", tmp_path / "ranks.tsv", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    run, table = kbtext.load(TIED_RUN), pd.read_table(tmp_path / "ranks.tsv")
    facts, expected = run.graph.concatenate_splits(), []
    rows = run.score_heads(table["relation"].tolist(), table["tail"].tolist())
    for (head, relation, tail), scores in zip(run.graph.test, rows, strict=True):
        others = np.delete(scores, facts[(facts[:, 1:] == (relation, tail)).all(axis=1), 0])
        best, worst = 1 + np.sum(others > scores[head]), 1 + np.sum(others >= scores[head])
        raw = (1 + np.sum(scores > scores[head]) + np.sum(scores >= scores[head])) / 2
        expected.append((best, worst, raw))
    best, worst, raw = np.transpose(expected)

    assert (worst > best).any()
    assert table["head"].tolist() == [run.entities[i] for i in run.graph.test[:, 0]]
    actual = table[["head_rank", "head_raw_rank", "head_ties"]].T
    np.testing.assert_array_equal(actual, [(best + worst) / 2, raw, worst - best])
    policies = json.loads(result.stdout)["tie_policies"]
    for policy, ranks in (("optimistic", best), ("pessimistic", worst)):
        assert policies[policy]["head"]["mrr"] == pytest.approx(np.mean(1 / ranks))
        assert policies[policy]["head"]["hits@3"] == pytest.approx(np.mean(ranks <= 3))


@pytest.mark.parametrize(
    ("name", "message"),
    [("existing.tsv", "--overwrite"), (".", "regular file"), ("a/b.tsv", "does not exist")],
)
def test_command_rejects_unusable_path(name, message, tmp_path):
    (tmp_path / "existing.tsv").write_text("content")
    result = run_evaluate("--ranks", tmp_path / name)
    assert result.returncode and message in result.stderr and "Traceback" not in result.stderr
    assert (tmp_path / "existing.tsv").read_text() == "content"


def test_csv_file_quotes_labels_and_escapes_formulas(tmp_path):
    graph = replace(create_random_graph(), entities=["=1+1", 'a,"b"'], entity_names={"=1+1": "@x"})
    write_ranks = create_ranks_writer(tmp_path / "ranks.csv", graph)
    write_ranks(np.array([[0, 0, 1]]), {"tail": Ranks([1234567.5], [2.5], [1.0])})
    assert (tmp_path / "ranks.csv").read_text().splitlines() == [
        "head,head_name,relation,tail,tail_name,tail_rank,tail_raw_rank,tail_ties",
        '''\'=1+1,'@x,r0,"a,""b""",,2.5,1234567.5,1''',
    ]
