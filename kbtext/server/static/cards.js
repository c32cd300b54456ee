// Renders one fact as a card, with its probability, its reasons and its decision.

import { createElement, createEntityLink } from "./dom.js";
import { renderReason } from "./reasons.js";

const STATUS_TEXTS = { undecided: "", accepted: "✓ Accepted", rejected: "✕ Rejected" };
const BUTTON_STATUSES = { Accept: "accepted", Reject: "rejected", Undo: "undecided" };

export function getFactKey({ head, relation, tail }) {
  return JSON.stringify([head, relation, tail]);
}

export function showStatus(card, status) {
  card.dataset.status = status;
  card.querySelector(".status").textContent = STATUS_TEXTS[status];
}

function formatProbability({ probability, known }) {
  if (probability === null) return "–";
  // Only a known fact is certain, so a prediction is never rounded to 100%.
  if (!known && probability > 0.99) return ">99%";
  return probability < 0.01 ? "<1%" : `${Math.round(100 * probability)}%`;
}

function renderProbability(fact) {
  return createElement(
    "div",
    { className: "probability", title: "Probability" },
    createElement("b", {}, formatProbability(fact)),
    createElement("progress", { value: fact.probability ?? 0, ariaHidden: "true" }),
  );
}

function renderActions() {
  const buttons = Object.entries(BUTTON_STATUSES).map(([text, value]) =>
    createElement("button", { value }, text),
  );
  const status = createElement("span", { className: "status" });
  return createElement("div", { className: "actions" }, status, ...buttons);
}

/** Returns the card of `fact`. If `isReviewable`, it has buttons and takes the keyboard focus. */
export function createCard(fact, isReviewable) {
  const triple = createElement(
    "h3",
    {},
    createEntityLink(fact.head, fact.head_name),
    " ",
    createElement("bdi", { className: "relation" }, fact.relation_name ?? fact.relation),
    " ",
    createEntityLink(fact.tail, fact.tail_name),
  );
  const reasons = fact.reasons.map(renderReason);
  const note = fact.problem ? `Not scored: ${fact.problem}.` : "No rule or text supports this.";
  if (!reasons.length && (isReviewable || fact.problem)) {
    reasons.push(createElement("li", { className: "muted" }, note));
  }
  const list = createElement("ul", { className: "reasons" }, ...reasons);
  const card = createElement("li", { className: "card" }, renderProbability(fact), triple, list);
  card.dataset.key = getFactKey(fact);
  if (isReviewable) {
    card.tabIndex = 0;
    card.append(renderActions());
    showStatus(card, fact.status);
  }
  return card;
}
