// A list of cards that loads one page at a time.

import { fetchJson } from "./api.js";
import { createCard, getFactKey } from "./cards.js";
import { createElement } from "./dom.js";

export class FactList {
  #cards = createElement("ol", { className: "cards" });
  #total = createElement("span", { className: "muted" });
  #message = createElement("p", { className: "muted", role: "status" });
  #moreButton = createElement("button", { className: "more", hidden: true }, "Show more");
  #isReviewable;
  #source;

  constructor(section, { isReviewable }) {
    this.#isReviewable = isReviewable;
    section.querySelector("h2").append(" ", this.#total);
    section.append(this.#cards, this.#message, this.#moreButton);
    this.#moreButton.addEventListener("click", () => this.#loadPage());
  }

  /** Replaces the list by the facts that `path` gives for `body`, and returns the first page. */
  load(path, body, { emptyText, loadingText = "Loading…" }) {
    this.#source = { path, body, emptyText, loadingText };
    this.#cards.replaceChildren();
    this.#total.textContent = "";
    return this.#loadPage();
  }

  /** Returns the next page, or null if it fails or a later `load` has replaced the list. */
  async #loadPage() {
    const source = this.#source;
    const cards = [...this.#cards.children];
    // A card whose status has changed stays here, but has left the server's list.
    const { status } = source.body;
    const offset = cards.filter((card) => !status || card.dataset.status === status).length;
    this.#moreButton.hidden = true;
    this.#message.textContent = source.loadingText;
    const page = await fetchJson("POST", source.path, { ...source.body, offset }).catch((x) => x);
    if (source !== this.#source) return null;
    if (page instanceof Error) {
      this.#message.textContent = page.message;
      this.#moreButton.hidden = !cards.length;
      return null;
    }
    const keys = new Set(cards.map((card) => card.dataset.key));
    const facts = page.facts.filter((fact) => !keys.has(getFactKey(fact)));
    this.#cards.append(...facts.map((fact) => createCard(fact, this.#isReviewable)));
    this.#total.textContent = (page.total + cards.length - offset).toLocaleString("en");
    this.#message.textContent = this.#cards.children.length ? "" : source.emptyText;
    this.#moreButton.hidden = offset + page.facts.length >= page.total;
    source.loadingText = "Loading…";
    return page;
  }
}
