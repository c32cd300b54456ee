"""Tests of the report as Chromium renders it."""

import json
import re
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import kbtext
from kbtext import report
from kbtext.data.training_data import TrainingData
from kbtext.reports import embedding_map
from kbtext.reports.run_view import RunView
from kbtext.storage.run_directory import RunDirectory

INJECTION_LABELS = [
    "<script>document.title = 'x'</script>",
    "=1+1",
    '"></title><img src=x>',
    "{{ 7 * 7 }}",
]


@pytest.fixture(scope="module", autouse=True)
def limit_map_points():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedding_map, "_MAX_POINTS", 40)
        yield


@pytest.fixture(scope="module")
def open_report(tmp_path_factory):
    """Write a report and open it, asserting that it sends no request and logs no error."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def open_report(*arguments):
            out = tmp_path_factory.mktemp("report") / "page.html"
            report.main([*map(str, arguments), "--out", str(out)])
            page, events = browser.new_page(offline=True), []
            page.on("request", lambda request: events.append(request.url))
            page.on("console", events.append)
            page.on("pageerror", events.append)
            page.goto(out.as_uri())
            assert events == [out.as_uri()]
            return page

        yield open_report


@pytest.fixture(scope="module")
def page(open_report, sample_run):
    return open_report(sample_run)


@pytest.fixture(scope="module")
def metrics(sample_run):
    return json.loads((sample_run / "metrics.json").read_text())


def read_table_rows(page, selector):
    return page.locator(selector).first.evaluate(
        "table => [...table.tBodies[0].rows].map(row => [...row.cells].map(c => c.innerText))"
    )


def test_report_shows_stored_metrics(page, metrics):
    table = read_table_rows(page, "#metrics table")
    assert table[0][2] == f"{metrics['test']['entity']['filtered']['micro']['mrr']:.4f}"
    assert table[-1][5] == f"{metrics['test']['relation']['raw']['macro']['hits@10']:.3f}"
    assert "with" in page.inner_text("#metrics table:has-text('by mention') tbody")


def test_relation_table_sorts_by_number_and_by_name(page, metrics):
    groups = metrics["test"]["by_relation"]
    mean_ranks = sorted(group["entity"]["filtered"]["mean_rank"] for group in groups.values())
    for expected in (mean_ranks[::-1], mean_ranks):
        page.click("#relations button:text-is('mean rank')")
        assert [row[7] for row in read_table_rows(page, "#relations table")] == [
            f"{x:.1f}" for x in expected
        ]
    page.click("#relations button:text-is('relation')")
    assert [row[0] for row in read_table_rows(page, "#relations table")] == sorted(groups)


def test_charts_match_history_and_entity_counts(page, sample_run):
    run = kbtext.load(sample_run)
    points = page.locator("#learning figure:has-text('loss') circle")
    heights = points.evaluate_all("points => points.map(point => point.getBoundingClientRect().y)")
    losses = [epoch.losses["loss"] for epoch in run.history]
    assert np.corrcoef(heights, losses)[0, 1] < -0.999

    counts = Counter(run.graph.test[:, [0, 2]].ravel().tolist())
    for bar in page.locator("#frequencies figure:has-text('Entities') rect").all_text_contents():
        *bounds, height = map(int, re.findall(r"\d+", bar))
        assert height == sum(bounds[0] <= counts[i] <= bounds[-1] for i in range(len(run.entities)))


def test_map_search_highlights_matching_label(page):
    assert page.locator(".map").first.locator("circle").count() == 40
    page.fill("#maps input", "BORN_")
    (match,) = page.locator(".match").all_text_contents()
    assert match.startswith("born_in")


def test_sample_predictions_are_top_tails_outside_train(page, sample_run):
    run, table = kbtext.load(sample_run), read_table_rows(page, "#predictions table")
    facts = {(run.entities[h], run.relations[r], run.entities[t]) for h, r, t in run.graph.train}
    assert len(table) == 12
    for head, relation, _, answers in table:
        ranked = (run.entities[i] for i in np.argsort(-run.score_tails(head, relation)[0]))
        assert answers.split("\n") == [x for x in ranked if (head, relation, x) not in facts][:5]


def test_comparison_lists_runs_and_escapes_labels(open_report, sample_run, metrics, tmp_path):
    run, directory = kbtext.load(sample_run), RunDirectory(other_run := tmp_path / "<b>other")
    graph = replace(
        run.graph,
        relations=[*INJECTION_LABELS, *run.relations[4:]],
        entity_names=dict.fromkeys(run.entities, INJECTION_LABELS[2]),
    )
    # It has no metrics, like a run that was interrupted.
    directory.write_data(TrainingData(graph, run.data.text))
    directory.write_description(run.settings, "fingerprint")
    directory.write_checkpoint(RunDirectory(sample_run).read_checkpoint())
    directory.write_held_out_model(run.held_out_model)

    page = open_report(sample_run, other_run, "--split", "valid", "--quick")
    mrr = f"{metrics['valid']['entity']['filtered']['micro']['mrr']:.4f}"
    comparison = [row[:2] for row in read_table_rows(page, "#metrics table")]
    assert comparison == [[str(sample_run), mrr], [str(other_run), mrr]]
    assert page.locator("#learning polyline").count() == 4
    assert "not comparable" in page.inner_text(".warning")

    assert page.locator("script, img, b").count() == 1
    for section in ("#relations", "#maps", "#predictions"):
        assert all(label in page.text_content(section) for label in INJECTION_LABELS)


def test_learning_curve_marks_final_mrr(page, metrics):
    mrr = metrics["valid"]["entity"]["filtered"]["micro"]["mrr"]
    assert page.text_content("#learning .final text") == f"final {mrr:.4f}"
    assert (
        read_table_rows(page, "#metrics table")[0][-1] == f"{metrics['test']['map']['entity']:.4f}"
    )


def test_report_lists_discoveries_rules_and_calibration(page, sample_run):
    run = kbtext.load(sample_run)
    assert [(*row[:3], row[-1]) for row in read_table_rows(page, "#discoveries table")] == [
        (*fact[:3], f"{fact.probability:.3f}") for fact in run.discover(top_k=15)
    ]
    rule, support, confidence = read_table_rows(page, "#rules table")[0]
    *body, head = re.findall(r"(\w) → (\w+) → (\w)", rule)
    facts = {(h, run.relations[r], t) for h, r, t in run.graph.train.tolist()}
    first, second = (
        [{x: h, y: t} for h, r, t in facts if r == relation] for x, relation, y in body
    )
    pairs = {(x["A"], y["C"]) for x in first for y in second if x["B"] == y["B"]}
    expected_support = sum((a, head[1], c) in facts for a, c in pairs)
    assert (support, confidence) == (str(expected_support), f"{expected_support / len(pairs):.3f}")

    bins = np.array([row[1:] for row in read_table_rows(page, "#calibration table")], float)
    expected_count, actual_count = bins[:, 0] @ bins[:, 1:]
    # A fact of test could not be discovered if it had not been removed.
    assert 0 < actual_count <= len(run.graph.test)
    assert 0.5 < actual_count / expected_count < 2


def test_comparison_groups_seeds_and_bootstraps_methods(
    open_report, sample_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(RunView, "build_map", lambda *_: None)  # Both are slow.
    monkeypatch.setattr(RunView, "sample_examples", lambda _: [])
    run, checkpoint = kbtext.load(sample_run), RunDirectory(sample_run).read_checkpoint()
    reciprocal_ranks = []
    for index, update in enumerate([{"seed": 1}, {"seed": 2}, {"n3": 0.5}]):
        rng, directory = np.random.default_rng(index), RunDirectory(tmp_path / str(index))
        weights = {
            name: x + np.float32(rng.normal(0, 0.1 * index, x.shape))
            for name, x in checkpoint.selected_weights.items()
        }
        directory.write_data(TrainingData(run.graph))
        directory.write_description(run.settings.model_copy(update=update), "fingerprint")
        directory.write_checkpoint(replace(checkpoint, last_weights=weights, best_weights=weights))
        kbtext.load(directory.path).evaluate(only="entities", ranks=tmp_path / "ranks.tsv")
        ranks = pd.read_table(tmp_path / "ranks.tsv")
        reciprocal_ranks.append((1 / ranks.head_rank + 1 / ranks.tail_rank) / 2)

    page = open_report(*(tmp_path / name for name in "012"), "--quick")
    mrrs = np.mean(reciprocal_ranks, axis=1)
    assert [row[1:3] for row in read_table_rows(page, "#methods table")] == [
        ["1, 2", f"{mrrs[:2].mean():.4f} ± {mrrs[:2].std(ddof=1):.4f}"],
        ["0", f"{mrrs[2]:.4f}"],
    ]
    differences = np.mean(reciprocal_ranks[:2], axis=0) - reciprocal_ranks[2]
    [[*_, mean, interval]] = read_table_rows(page, "#intervals table")
    assert mean == f"{differences.mean():+.4f}"
    margin = 1.96 * differences.sem()  # The normal approximation.
    limits = np.array(interval.split(" to "), float) - differences.mean()
    np.testing.assert_allclose(limits, [-margin, margin], rtol=0.15)


def test_report_requires_overwrite_to_replace_file(sample_run, tmp_path, capsys):
    (out := tmp_path / "page.html").write_text("existing")
    with pytest.raises(SystemExit):
        report.main([str(sample_run), "--out", str(out)])
    assert "--overwrite" in capsys.readouterr().err
    assert out.read_text() == "existing"
