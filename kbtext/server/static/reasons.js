// Renders the reasons for a fact.

import { createElement, formatCount } from "./dom.js";

/** Keeps the last segment of a long IRI or Freebase path, which a rule would repeat many times. */
function shortenRelation(relation) {
  return relation.replace(/^(?:\/|https?:)\S{12,}(?=[/#][^\s/#]+$)/, "…");
}

function joinAtoms(atoms, { isOnePerLine } = {}) {
  return atoms.flatMap(([head, relation, tail], index) => [
    index && isOnePerLine ? createElement("br") : null,
    index ? " and " : null,
    createElement("bdi", { className: "term" }, head),
    " ",
    createElement("bdi", { className: "relation", title: relation }, shortenRelation(relation)),
    " ",
    createElement("bdi", { className: "term" }, tail),
  ]);
}

function createNote(...children) {
  return createElement("small", { className: "muted" }, ...children);
}

function renderRule({ facts, body, head, confidence, support }) {
  const statistics = `${Math.round(100 * confidence)}% of cases (${formatCount(support, "fact")})`;
  const rule = ["If ", ...joinAtoms(body), ", then ", ...joinAtoms([head])];
  const note = createNote(...rule, `. This holds in ${statistics}.`);
  return ["Rule", ...joinAtoms(facts, { isOnePerLine: true }), note];
}

function renderText(reason, ...children) {
  const caveat = "It mentions both, but may not state this relation.";
  return ["Text", ...children, reason.states_it === false ? createNote(caveat) : null];
}

function renderParts(reason) {
  switch (reason.kind) {
    case "rule":
      return renderRule(reason);
    case "sentence": {
      const parts = reason.segments.map((x, i) => (i % 2 ? createElement("mark", {}, x) : x));
      return renderText(reason, createElement("q", { dir: "auto" }, ...parts));
    }
    case "path":
      return renderText(reason, `The text links them by: ${reason.text}`);
    case "quote": {
      const source = createNote(`From the description of ${reason.entity}.`);
      return renderText(reason, createElement("q", { dir: "auto" }, reason.text), source);
    }
    default:
      return ["Note", reason.text];
  }
}

export function renderReason(reason) {
  const [title, ...parts] = renderParts(reason);
  const tag = createElement("span", { className: "tag" }, title);
  return createElement("li", {}, tag, createElement("div", {}, ...parts));
}
