// Calls the server, and asks for its token if it has one.

import { createElement } from "./dom.js";

let pendingPrompt = null;

/** Returns the response to a request, whatever its status. A `body` is sent as JSON. */
export async function sendRequest(method, path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer. Check that kbtext serve is running.");
  });
  if (response.status !== 401) return response;
  await (pendingPrompt ??= promptForToken(token !== null));
  return sendRequest(method, path, body);
}

/** Returns the JSON of a response. An error has the response's JSON as its `cause`. */
export async function fetchJson(method, path, body) {
  const response = await sendRequest(method, path, body);
  if (response.ok) return response.json();
  const cause = await response.json().catch(() => ({}));
  throw new Error(cause.detail ?? `The server answered with status ${response.status}.`, { cause });
}

function promptForToken(wasRejected) {
  const { promise, resolve } = Promise.withResolvers();
  const input = createElement("input", { type: "password", required: true, pattern: "[!-~]+" });
  const text = wasRejected ? "That token is not valid. Try again." : "Enter the server's token.";
  const form = createElement("form", { method: "dialog" });
  form.append(createElement("label", {}, text, input), createElement("button", {}, "Continue"));
  const dialog = createElement("dialog", { closedBy: "none" }, form);
  dialog.addEventListener("close", () => {
    sessionStorage.setItem("token", input.value);
    dialog.remove();
    pendingPrompt = null;
    resolve();
  });
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}
