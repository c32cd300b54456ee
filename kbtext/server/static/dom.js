// Builds elements. A string child becomes a text node, so a label is never parsed as HTML.

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child != null));
  return element;
}

export function formatCount(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

export function createEntityLink(label, name) {
  const href = `#explore?${new URLSearchParams({ entity: label })}`;
  return createElement("a", { href, title: label, dir: "auto" }, name ?? label);
}

/** Shows `error` until the next call, or hides the message if there is none. */
export function showError(error) {
  const banner = document.querySelector("#error");
  banner.hidden = !error;
  banner.textContent = error?.message ?? "";
}
