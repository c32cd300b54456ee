// The keyboard shortcuts, which act on the card that has the focus.

import { findLastDecidedCard, setStatus } from "./decisions.js";

const PRELOAD_CARD_COUNT = 3;

function focusCard(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

function moveFocus(card, step) {
  const cards = [...document.querySelectorAll("main > :not([hidden]) .card[data-status]")];
  const index = card ? cards.indexOf(card) + step : 0;
  focusCard(cards[index]);
  if (card && index >= cards.length - PRELOAD_CARD_COUNT) {
    card.closest("section").querySelector(".more:not([hidden])")?.click();
  }
}

function decideCard(card, status) {
  if (card) setStatus(card, status);
  moveFocus(card, 1);
}

function undoDecision(card) {
  const target = card && card.dataset.status !== "undecided" ? card : findLastDecidedCard();
  if (target) setStatus(target, "undecided");
  focusCard(target);
}

const ACTIONS = new Map([
  ["a", (card) => decideCard(card, "accepted")],
  ["r", (card) => decideCard(card, "rejected")],
  ["u", undoDecision],
  ["j", (card) => moveFocus(card, 1)],
  ["k", (card) => moveFocus(card, -1)],
]);

document.addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!ACTIONS.has(key) || hasModifier || event.target.matches("input, select")) return;
  // A key that is held down must not decide facts that nobody has read.
  if (event.repeat && !"jk".includes(key)) return;
  ACTIONS.get(key)(event.target.closest(".card[data-status]"));
});
