// The Generate tab: sends the request, and passes its stream on to the view of the answer.

import { addToken, showEnd, showProgress, showTokens } from "./answer.js";
import { describe, Refusal, send } from "./api.js";
import { find } from "./dom.js";
import { doc, edited, grammar, on, settings, store } from "./state.js";

const form = find("request", HTMLFormElement);
const prompt = find("prompt", HTMLTextAreaElement);
const run = find("run", HTMLButtonElement);
const stop = find("stop", HTMLButtonElement);
let running = new AbortController();
let modelName = "";

/** @param {string | null} name */
export function setModel(name) {
  modelName = name ?? "";
  find("no-model", HTMLElement).hidden = name !== null;
  run.disabled = name === null;
}

/** @param {Response} response */
async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    const parts = (rest + read.value).split("\n");
    rest = parts.pop() ?? "";
    yield* parts.map((line) => JSON.parse(line));
  }
}

async function generate() {
  running.abort();
  running = new AbortController();
  const [own, owner] = [running, doc];
  /** @type {import("./answer.js").Answer} */
  const answer = { tokens: [], result: null, error: null };
  owner.answer = answer;
  stop.disabled = false;
  showTokens(answer);
  showProgress(`${modelName} is reading the prompt…`);
  try {
    const body = {
      grammar: grammar(),
      temperature: settings.temperature,
      max_tokens: settings.maxTokens,
    };
    for await (const line of lines(await send("generate", body, own.signal))) {
      own.signal.throwIfAborted();
      if (line.error) throw new Refusal(line.error);
      if (line.token && answer.tokens.push(line.token) === 1)
        showProgress(`${modelName} is writing…`);
      if (line.token) addToken(line.token);
      answer.result = line.result ?? null;
      store(owner);
    }
  } catch (error) {
    answer.error = own.signal.aborted ? null : describe(error);
  }
  store(owner);
  if (running !== own) return;
  if (document.activeElement === stop) run.focus();
  stop.disabled = true;
  if (doc === owner) showEnd(answer);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (modelName) generate();
});
stop.addEventListener("click", () => running.abort());
find("generate", HTMLElement).addEventListener("keydown", (event) => {
  if (event.key === "Escape") running.abort();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
prompt.addEventListener("input", () => {
  doc.prompt = prompt.value;
  // The prompt is the source of a schema's quotes.
  if (doc.text.includes("x-quote")) edited();
  store(doc);
});

for (const [id, key] of /** @type {const} */ ([
  ["temperature", "temperature"],
  ["max-tokens", "maxTokens"],
])) {
  const input = find(id, HTMLInputElement);
  input.valueAsNumber = settings[key];
  input.addEventListener("input", () => {
    if (input.validity.valid) settings[key] = input.valueAsNumber;
    store();
  });
}

on("open", () => {
  running.abort();
  prompt.value = doc.prompt;
  showTokens(doc.answer);
  if (doc.answer) showEnd(doc.answer);
});
