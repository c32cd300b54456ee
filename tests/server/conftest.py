import shutil

import pytest
from playwright.sync_api import sync_playwright

import kbtext
from kbtext.data.datasets import SAMPLE
from kbtext.data.graph import SPLITS
from tests.server.helpers import MARKUP_LABEL, MARKUP_NAME, MARKUP_SENTENCE, start_server


@pytest.fixture(scope="session")
def served_run(tmp_path_factory):
    """A run on the sample, with types, names, and an entity whose label and text are markup."""
    directory = shutil.copytree(SAMPLE, tmp_path_factory.mktemp("served") / "data")
    facts = "".join((SAMPLE / f"{split}.tsv").read_text() for split in SPLITS)
    rows = [line.split("\t") for line in facts.splitlines()]
    mention = f"{MARKUP_LABEL}\t[XXX]:<-nsubj>:lived:<prep>:in:<pobj>:[YYY]\tPeru"
    head, tail = MARKUP_SENTENCE.index("She"), MARKUP_SENTENCE.index("Peru")
    spans = f"{head}\t{head + 3}\t{tail}\t{tail + 4}"
    additions = {
        "train.tsv": f"{MARKUP_LABEL}\tnationality\tPeru\n{MARKUP_LABEL}\tborn_in\tLima\n",
        "text.tsv": f"{mention}\t1\n",
        "text.sentences.tsv": f"{mention}\t{spans}\t{MARKUP_SENTENCE}\n",
        "names.tsv": f"{MARKUP_LABEL}\t{MARKUP_NAME}\nLima\tCity of Kings\n",
        "types.tsv": "".join(f"{x[0]}\tcity\n" for x in rows if x[1] == "city_in"),
    }
    for name, text in additions.items():
        with (directory / name).open("a", encoding="utf-8") as file:
            file.write(text)
    out = directory.with_name("run")
    settings = {"scorer": "complex", "dim": 16, "epochs": 10, "text_weight": 0}
    run = kbtext.fit(
        dataset=directory, text=directory / "text.tsv", evidence="rules", out=out, **settings
    )
    run.discover()
    return out


@pytest.fixture(scope="session")
def shared_client(served_run):
    with start_server(served_run) as (_, client):
        yield client


@pytest.fixture
def client(shared_client, served_run):
    """A client of a server that has no token, and no decisions yet."""
    (served_run / "decisions.sqlite").unlink(missing_ok=True)
    return shared_client


# Playwright allows one instance in a thread, and other modules start their own.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, client):
    """Open a path in a new browser profile. Assert that no script fails, and no load is blocked."""
    errors = []

    def open_page(path, server=client):
        page = browser.new_context().new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda x: "Security Policy" in x.text and errors.append(x.text))
        page.goto(f"{server.base_url}/{path}")
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not errors
