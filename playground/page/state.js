// All that the user has entered. It is kept in the browser, so that a reload loses nothing.

/** @typedef {{text: string, accepts: boolean}} Case */
/** @typedef {{text: string, reason?: string}} Sample */

/**
 * A grammar, with the work that has been done on it.
 * @typedef {object} Doc
 * @property {string} id
 * @property {string} name
 * @property {boolean} isFile
 * @property {string} kind
 * @property {string} text
 * @property {{kind: string, text: string}} saved What is on disk, or an example as it came.
 * @property {string} trial
 * @property {string} prompt
 * @property {Case[]} cases
 * @property {{set: string, texts: Sample[]} | null} samples
 * @property {import("./answer.js").Answer | null} answer
 */

const PREFIX = "tokenmask.1:";

/** @param {string} key */
function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key) ?? "{}");
  } catch {
    return {};
  }
}

/** @type {{tab: string, theme: string, temperature: number, maxTokens: number, target: string}} */
export const settings = {
  tab: "diagram",
  theme: "auto",
  temperature: 0,
  maxTokens: 400,
  target: "gbnf",
  ...stored("settings"),
};

/**
 * A document as it was left, or else a new one.
 * @param {string} id
 * @param {{name: string, kind: string, text: string, prompt?: string}} start
 * @returns {Doc}
 */
export function restore(id, { name, kind, text, prompt = "" }) {
  const fresh = { kind, text, saved: { kind, text }, trial: "", prompt, cases: [] };
  const isFile = id.startsWith("file:");
  return { ...fresh, samples: null, answer: null, ...stored(id), id, name, isFile };
}

/** The document that is shown. */
export let doc = restore("", { name: "", kind: "gbnf", text: "" });

/** @type {Set<Doc>} */
const unstored = new Set();
let timer = 0;

/** Whether the browser has taken all of it. */
function storeNow() {
  try {
    localStorage.setItem(`${PREFIX}settings`, JSON.stringify(settings));
    for (const one of unstored) {
      localStorage.setItem(PREFIX + one.id, JSON.stringify(one));
      unstored.delete(one);
    }
    return true;
  } catch {
    return unstored.size === 0;
  }
}

/**
 * Stores the settings, and any document that has changed, in a moment.
 * @param {Doc} [changed]
 */
export function store(changed) {
  if (changed) unstored.add(changed);
  clearTimeout(timer);
  timer = window.setTimeout(storeNow, 300);
}

// If the storage is full, the browser asks before the page is left.
addEventListener("beforeunload", (event) => storeNow() || event.preventDefault());
addEventListener("pagehide", storeNow);

/**
 * `open`: another document is shown. `edit`: the text has changed just now. `grammar`: the user
 * has paused after that. `cases`: there are other cases.
 * @typedef {"open" | "edit" | "grammar" | "cases"} Change
 */
const changes = new EventTarget();

/**
 * @param {Change} change
 * @param {() => void} listener
 */
export function on(change, listener) {
  changes.addEventListener(change, listener);
}

/** @param {Change} change */
export function announce(change) {
  changes.dispatchEvent(new Event(change));
}

let pause = 0;

/** Says that the grammar's text or kind has changed, or what is saved. */
export function edited() {
  store(doc);
  announce("edit");
  clearTimeout(pause);
  pause = window.setTimeout(() => announce("grammar"), 200);
}

/** @param {Doc} other */
export function open(other) {
  doc = other;
  announce("open");
  announce("edit");
  announce("grammar");
}

/** @param {Doc} one */
export function isEdited(one) {
  return one.text !== one.saved.text || one.kind !== one.saved.kind;
}

/** The grammar, as calls take it. */
export function grammar() {
  return { kind: doc.kind, text: doc.text, is_file: doc.isFile, prompt: doc.prompt };
}

/**
 * Adds cases. A text that is one already takes its new verdict.
 * @param {Case[]} cases
 */
export function keep(cases) {
  doc.cases = [...new Map([...doc.cases, ...cases].map((it) => [it.text, it])).values()];
  store(doc);
  announce("cases");
}

/** @param {boolean} accepts */
export function caseTexts(accepts) {
  return doc.cases.filter((it) => it.accepts === accepts).map((it) => it.text);
}
