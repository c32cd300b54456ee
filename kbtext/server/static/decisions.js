// Saves decisions in the order in which they are made, and shows each once the server has it.

import { fetchJson, sendRequest } from "./api.js";
import { showStatus } from "./cards.js";
import { createElement, showError } from "./dom.js";

const otherTabs = new BroadcastChannel("decisions");
const downloadButton = document.querySelector("#download");
const decidedCards = [];
let pendingSaves = Promise.resolve();

function showCounts({ accepted, rejected }) {
  document.querySelector("#counts").textContent = `${accepted} accepted, ${rejected} rejected`;
  downloadButton.disabled = accepted + rejected === 0;
}

function showDecision({ key, status, counts }) {
  for (const card of document.querySelectorAll(".card[data-status]")) {
    if (card.dataset.key === key) showStatus(card, status);
  }
  showCounts(counts);
}

async function saveDecision(card, status) {
  const { key } = card.dataset;
  const [head, relation, tail] = JSON.parse(key);
  const body = { head, relation, tail, status, expected_status: card.dataset.status };
  try {
    const decision = { key, status, counts: await fetchJson("PUT", "review/decisions", body) };
    showDecision(decision);
    otherTabs.postMessage(decision);
  } catch (error) {
    showError(new Error(`Not saved: ${error.message}`));
    if (error.cause?.status) showStatus(card, error.cause.status);
    await refreshCounts().catch(() => {}); // The first error is the one to show.
  }
}

export function setStatus(card, status) {
  showError(null);
  if (status !== "undecided") decidedCards.push(card);
  else if (decidedCards.includes(card)) decidedCards.splice(decidedCards.lastIndexOf(card), 1);
  pendingSaves = pendingSaves.then(() => saveDecision(card, status));
}

/** Returns the visible card that was decided last in this tab, if any. */
export function findLastDecidedCard() {
  return decidedCards.findLast((card) => card.checkVisibility());
}

export async function refreshCounts() {
  showCounts(await fetchJson("GET", "review/counts"));
}

async function downloadDecisions() {
  await pendingSaves;
  // A plain link could not send the token.
  const response = await sendRequest("GET", "review/decisions.tsv");
  if (!response.ok) throw new Error((await response.json()).detail);
  const href = URL.createObjectURL(await response.blob());
  createElement("a", { href, download: "decisions.tsv" }).click();
  URL.revokeObjectURL(href);
}

otherTabs.addEventListener("message", (event) => showDecision(event.data));
downloadButton.addEventListener("click", () => downloadDecisions().catch(showError));
document.addEventListener("click", (event) => {
  const card = event.target.closest(".card");
  // Undo takes the position of a clicked button, so a double click would cancel itself.
  if (!card || !event.target.matches("button") || event.detail > 1) return;
  setStatus(card, event.target.value);
  card.focus({ preventScroll: true });
});
