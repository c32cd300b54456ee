// Sends the forms of the API page, and shows each response.

import { sendRequest } from "./api.js";

function readArguments(form) {
  const inputs = [...form.querySelectorAll("input")].filter((input) => input.value);
  return Object.fromEntries(
    inputs.map(({ name, value, dataset }) => [name, "text" in dataset ? value : JSON.parse(value)]),
  );
}

async function submitForm(form) {
  const { method, path } = form.dataset;
  const values = readArguments(form);
  const response = await (method === "GET"
    ? sendRequest(method, `${path}?${new URLSearchParams(values)}`)
    : sendRequest(method, path, values));
  const isJson = response.headers.get("Content-Type") === "application/json";
  const text = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
  return `${response.status} ${response.statusText}\n${text}`;
}

document.addEventListener("submit", async (event) => {
  const output = event.target.querySelector("pre");
  if (!output) return;
  event.preventDefault();
  output.hidden = false;
  output.textContent = "Waiting…";
  output.textContent = await submitForm(event.target).catch((error) => error.message);
});
