"""The manual: its examples run, its links resolve, and its generated pages are current."""

import csv
import os
import re
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import kbtext
from tools.docs.__main__ import PAGE_RENDERERS, REFERENCE_DIRECTORY

REPOSITORY = Path(__file__).parents[1]
MANUAL_PAGES = sorted(REPOSITORY.glob("docs/**/*.md"))
PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *MANUAL_PAGES]

# Completes the steps that extend.md gives as edits to the package, and checks the results.
EXTENSION_CHECKS = """
from kbtext.registry import SOURCES, SourceSpec
from kbtext.training.objective import TERMS

np.testing.assert_allclose(
    scores, [run.score_triples([("Peru", "borders", "Chile")])[0].score], rtol=1e-4
)
SOURCES.register("symmetry", SourceSpec(compute_symmetry_signals))
TERMS.append(EntityNormTerm)
run = kbtext.fit(
    scorer="modele-x", evidence="symmetry", epochs=1, text_weight=0, out="runs/contributed"
)
# ModelE-X has entities of unit norm, so a head and a tail sum to 2.
np.testing.assert_allclose(run.history[0].losses["entity_norm"], 2, rtol=1e-4)
assert list(kbtext.load("runs/contributed").artifacts.evidence.signals) == ["symmetry"]
"""


def parse_page(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def read_code_blocks(page_name, language):
    tokens = parse_page(REPOSITORY / page_name)
    return "".join(x.content for x in tokens if x.type == "fence" and x.info == language)


def list_relative_links(page):
    """Return the `(path, anchor)` of each link or image that has no URL scheme."""
    children = (child for token in parse_page(page) for child in token.children or [])
    urls = (urlsplit(url) for x in children if (url := x.attrGet("href") or x.attrGet("src")))
    return [
        ((page.parent / unquote(url.path) if url.path else page).resolve(), unquote(url.fragment))
        for url in urls
        if not url.scheme
    ]


def list_anchors(page):
    """Return the anchors that GitHub creates for the headings of `page`."""
    tokens, counts = parse_page(page), Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[index + 1].children)
            counts[re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")] += 1
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken_links = [
        f"{path}#{anchor}"
        for path, anchor in list_relative_links(page)
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]
    assert not broken_links


def test_readme_links_to_every_page():
    linked_paths = {path for path, _ in list_relative_links(REPOSITORY / "README.md")}
    assert not {page.resolve() for page in MANUAL_PAGES} - linked_paths


@pytest.mark.parametrize("file_name", PAGE_RENDERERS)
def test_generated_page_is_current(file_name):
    actual = (REFERENCE_DIRECTORY / file_name).read_text(encoding="utf-8")
    assert actual == PAGE_RENDERERS[file_name](), "run `python -m tools.docs`"


def test_api_page_covers_public_names():
    anchors = list_anchors(REFERENCE_DIRECTORY / "api.md")
    assert [name for name in kbtext.__all__ if f"kbtext{name.lower()}" not in anchors] == []


def test_architecture_page_names_existing_definitions():
    page = REPOSITORY / "docs/explanation/architecture.md"
    pattern = r"`(\w+)`\s+(?:in|\|)\s+\[`[^`]+`\]\(([^)]+\.py)\)"
    references = re.findall(pattern, page.read_text(encoding="utf-8"))
    assert references
    for name, path in references:
        source = (page.parent / path).read_text(encoding="utf-8")
        assert re.search(rf"(def|class) {name}\b", source), f"{path} does not define {name}"


@pytest.mark.slow
def test_extension_examples_run(tmp_path):
    script = read_code_blocks("docs/how-to/extend.md", "python") + EXTENSION_CHECKS
    (tmp_path / "examples.py").write_text(script, encoding="utf-8")
    # A separate process keeps the examples' registrations out of the other tests.
    command = [sys.executable, "examples.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_tutorial_commands_end_in_reviewed_run(tmp_path):
    pytest.importorskip("en_core_web_sm")
    script = read_code_blocks("docs/tutorial.md", "sh")
    (tmp_path / "corpora").symlink_to(REPOSITORY / "corpora")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    environment = os.environ | {"PATH": path, "COLUMNS": "200", "PORT": port}
    script = "trap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n" + script
    result = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "Ada Lovelace → born_in → London" in result.stdout
    assert "Ada Lovelace was born in London." in result.stdout
    assert len((tmp_path / "answers.tsv").read_text().splitlines()) == 21
    with (tmp_path / "reviewed.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        assert {x["head"]: float(x["probability"]) for x in rows} == {"Uruguay": 0, "Max Frisch": 1}
