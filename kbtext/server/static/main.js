// Shows the view that the address names: #explore?entity=LABEL or #review?FILTERS.

import { fetchJson } from "./api.js";
import { refreshCounts } from "./decisions.js";
import { showError } from "./dom.js";
import { showExploreView } from "./explore.js";
import { addFilterOptions, showReviewView } from "./review.js";
import "./shortcuts.js";

function showView() {
  const [hash, query] = location.hash.split("?");
  const name = hash === "#review" ? "review" : "explore";
  for (const view of document.querySelectorAll("main > section")) view.hidden = view.id !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  showError(null);
  scrollTo(0, 0);
  (name === "review" ? showReviewView : showExploreView)(new URLSearchParams(query));
}

try {
  addFilterOptions(await fetchJson("GET", "run"));
  addEventListener("hashchange", showView);
  showView();
  await refreshCounts();
} catch (error) {
  showError(error);
}
