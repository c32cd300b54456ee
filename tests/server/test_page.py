"""Tests of the page in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from kbtext.data.facts import read_triples
from tests.server.helpers import MARKUP_LABEL, MARKUP_NAME, MARKUP_SENTENCE, list_triples

expect.set_options(timeout=30_000)


def test_search_leads_to_facts_whose_markup_stays_text(open_page):
    page = open_page("")
    page.get_by_label("Search for an entity").fill("zoe")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(MARKUP_NAME)
    expect(page.locator("#entity > p")).to_contain_text(MARKUP_LABEL)
    card = page.locator("#known .card", has_text=f"{MARKUP_NAME} nationality Peru")
    expect(card.locator("q")).to_have_text(MARKUP_SENTENCE)
    expect(card.locator("mark")).to_have_text(["She", "Peru"])
    expect(page.locator("#predicted .card").first).to_contain_text("%")
    assert not page.locator("main img, main script, h1 b").count()
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_rule_is_shown_with_its_facts(open_page, client):
    body = {"head": "Peru", "relation": "borders", "tail": "Chile", "explain": True}
    rule = client.post("/predict", json=body).json()[0]["reasons"][0]
    page = open_page("#explore?entity=Peru")
    reason = page.locator("#known .card:has(h3:has-text('Peru borders Chile')) li").first
    expect(reason).to_contain_text(re.compile(r"If [A-D] .*, then A borders [B-D]\."))
    expect(reason).to_contain_text(f"{rule['confidence']:.0%} of cases ({rule['support']} facts)")
    terms = [label for head, _, tail in rule["facts"] for label in (head, tail)]
    expect(reason.locator("div > .term")).to_have_text(terms)
    expect(reason).not_to_contain_text("[XXX]")


def test_keyboard_and_mouse_decisions_download_as_facts(open_page, client):
    discoveries = list_triples(client.post("/discover", json={}).json())
    page = open_page("#review")
    page.wait_for_selector(".card:focus")
    for key in "arauj":
        page.keyboard.press(key)
    page.keyboard.press("r")
    page.locator(".card").nth(1).get_by_text("Undo").click()
    page.locator(".card").nth(5).get_by_text("Accept", exact=True).click()
    expect(page.locator("#counts")).to_have_text("2 accepted, 1 rejected")
    with page.expect_download() as download:
        page.get_by_text("Download decisions").click()
    rows = read_triples(download.value.path()).to_pylist()
    assert list_triples(rows) == [discoveries[index] for index in (0, 3, 5)]
    assert [row["is_true"] for row in rows] == [True, False, True]

    page.get_by_role("button", name="Show more").click()
    expected = list_triples(client.post("/discover", json={"top_k": 21}).json())[-1]
    expect(page.locator("#queue h3 a").nth(40)).to_have_attribute("title", expected[0])


def test_filters_select_facts_and_survive_reload(open_page, client):
    filters = {"relation": "born_in", "type": "city", "min_probability": 0.06}
    expected = client.post("/discover", json=filters).json()
    page = open_page("#review")
    page.get_by_label("Relation").select_option("born_in")
    page.get_by_label("Entity type").select_option("city")
    page.get_by_label("Probability at least").fill("6")
    page.keyboard.press("Enter")
    page.wait_for_url("**/#review?relation=born_in&type=city&percent=6")
    page.reload()
    expect(page.locator("#queue h2")).to_have_text(f"Facts {len(expected)}")
    assert expected


@pytest.mark.parametrize("shares_profile", [True, False])
def test_second_tab_shows_first_decision(shares_profile, open_page, client):
    first = open_page("#review")
    second = first.context.new_page() if shares_profile else open_page("docs")
    second.goto(first.url)
    second.wait_for_selector(".card")
    first.get_by_text("Accept", exact=True).first.click()
    first.wait_for_selector("[data-status=accepted]")
    if not shares_profile:
        second.get_by_text("Reject", exact=True).first.click()
        expect(second.locator("#error")).to_contain_text("another client has changed this fact")
    expect(second.locator(".card").first).to_contain_text("Accepted")
    assert client.get("/review/counts").json() == {"accepted": 1, "rejected": 0}


def test_api_page_sends_request(open_page):
    operation = open_page("docs").locator("details", has_text="POST /nearest")
    operation.locator("summary").click()
    operation.locator("[name=entity]").fill("Peru")
    operation.locator("[name=top_k]").fill("1")
    operation.get_by_text("Send").click()
    expect(operation.locator("pre")).to_contain_text('"similarity"')
