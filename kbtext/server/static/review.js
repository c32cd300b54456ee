// The view that lists the review queue. Its filters are kept in the address.

import { FactList } from "./fact_list.js";

const TEXTS = {
  emptyText: "No fact matches these filters.",
  loadingText: "Loading… On a large graph, the first search of all relations takes minutes.",
};
const form = document.querySelector("#filters");
const queue = new FactList(document.querySelector("#queue"), { isReviewable: true });
let minQueuePercent;

export function addFilterOptions({ relations, types, min_queue_probability }) {
  const options = relations.map(({ label, name }) => new Option(name ?? label, label));
  options.sort((a, b) => a.text.localeCompare(b.text));
  for (const option of options) form.elements.relation.add(option);
  for (const type of types) form.elements.type.add(new Option(type, type));
  form.elements.type.parentElement.hidden = !types.length;
  minQueuePercent = 100 * min_queue_probability;
}

export async function showReviewView(parameters) {
  for (const field of form.elements) field.value = parameters.get(field.name) ?? "";
  const { status, relation, type, percent } = Object.fromEntries(new FormData(form));
  form.elements.percent.placeholder = status ? 0 : minQueuePercent;
  const body = {
    status: status || "undecided",
    relation: relation || null,
    type: type || null,
    min_probability: percent / 100,
  };
  const page = await queue.load("review/queue", body, TEXTS);
  // In a filter, the keys that change its value must not start to decide facts.
  if (page && !form.contains(document.activeElement)) {
    document.querySelector("#queue .card")?.focus({ preventScroll: true });
  }
}

function applyFilters(event) {
  event.preventDefault();
  if (!form.reportValidity()) return;
  location.hash = `review?${new URLSearchParams([...new FormData(form)].filter(([, x]) => x))}`;
}

form.addEventListener("change", applyFilters);
form.addEventListener("submit", applyFilters);
