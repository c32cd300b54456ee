// The view that searches for an entity, and shows its facts.

import { fetchJson } from "./api.js";
import { createElement, createEntityLink, formatCount, showError } from "./dom.js";
import { FactList } from "./fact_list.js";

const MATCH_COUNT = 12;
const MAX_TYPE_COUNT = 4;
const searchInput = document.querySelector("#search");
const matches = document.querySelector("#matches");
const entityView = document.querySelector("#entity");
const knownList = new FactList(document.querySelector("#known"), { isReviewable: false });
const predictedList = new FactList(document.querySelector("#predicted"), { isReviewable: true });
let latestSearch;

function describeEntity({ label, name, types, fact_count }) {
  const typeList = types.slice(0, MAX_TYPE_COUNT).join(", ");
  const parts = [name && name !== label && label, typeList, formatCount(fact_count, "known fact")];
  return parts.filter(Boolean).join(" · ");
}

function renderMatch(entity) {
  const link = createEntityLink(entity.label, entity.name);
  link.append(createElement("small", { className: "muted" }, describeEntity(entity)));
  return createElement("li", {}, link);
}

async function showMatches() {
  const text = searchInput.value;
  const query = new URLSearchParams({ q: text, limit: MATCH_COUNT });
  const entities = await fetchJson("GET", `entities?${query}`);
  if (text !== searchInput.value) return;
  const caption = text ? "Best matches" : "The entities with the most facts";
  matches.querySelector("p").textContent = entities.length ? caption : "No entity matches.";
  matches.querySelector("ul").replaceChildren(...entities.map(renderMatch));
}

function updateSearch() {
  matches.hidden = false;
  entityView.hidden = true;
  latestSearch = showMatches().catch(showError);
}

async function showEntity(entity) {
  const [title, details] = entityView.children;
  matches.hidden = true;
  entityView.hidden = false;
  title.textContent = entity;
  details.textContent = "";
  const loadFacts = (list, kind, emptyText) =>
    list.load("entities/facts", { entity, kind }, { emptyText });
  loadFacts(predictedList, "predicted", "No new fact has a probability of 1% or more.");
  const page = await loadFacts(knownList, "known", "No fact is known.");
  if (!page) return;
  title.textContent = page.entity.name ?? page.entity.label;
  details.textContent = describeEntity(page.entity);
}

export function showExploreView(parameters) {
  searchInput.value = "";
  if (parameters.has("entity")) {
    searchInput.blur();
    return showEntity(parameters.get("entity"));
  }
  searchInput.focus();
  return updateSearch();
}

searchInput.addEventListener("input", updateSearch);
searchInput.addEventListener("keydown", async (event) => {
  if (event.key !== "Enter" || matches.hidden) return;
  await latestSearch;
  matches.querySelector("a")?.click();
});
matches.addEventListener("click", (event) => {
  // A link to the current address fires no `hashchange`.
  if (event.target.closest("a")?.href === location.href) dispatchEvent(new Event("hashchange"));
});
