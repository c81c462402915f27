// Colours for each kind of grammar, and the way from a place to its part of the text.

import { ensureSyntaxTree, json, StreamLanguage } from "./libraries.js";

/** @typedef {import("@codemirror/state").EditorState} EditorState */
/** @typedef {import("@lezer/common").SyntaxNode} SyntaxNode */

/**
 * A language in which the first pattern that matches gives a token its style.
 * @param {[RegExp, string | null][]} patterns
 */
function simple(patterns) {
  return StreamLanguage.define({
    token(stream) {
      const found = patterns.find(([pattern]) => stream.match(pattern));
      if (!found) stream.next();
      return found?.[1] ?? null;
    },
  });
}

const STRING = /^"([^"\\]|\\.)*"/;
const CLASS = /^\[([^\]\\]|\\.)*\]/;
const SIGN = /^(::=|[|()*+?:~]|\{[\d, ]*\})/;

const GBNF = simple([
  [/^#.*/, "comment"],
  [STRING, "string"],
  [CLASS, "string.special"],
  [/^[\w-]+(?=\s*::=)/, "variableName.definition"],
  [/^[\w-]+/, null],
  [SIGN, "operator"],
]);

const LARK = simple([
  [/^(\/\/|#).*/, "comment"],
  [STRING, "string"],
  [/^\/([^/\\]|\\.)+\//, "string.special"],
  [/^%\w+/, "keyword"],
  [/^\w+(?=(\.\d+)?\s*:)/, "variableName.definition"],
  [/^\w+/, null],
  [SIGN, "operator"],
]);

const REGEX = simple([
  [/^\\./, "string.special"],
  [CLASS, "string.special"],
  [SIGN, "operator"],
]);

/** @param {string} kind */
export function languageOf(kind) {
  return { gbnf: GBNF, lark: LARK, regex: REGEX }[kind] ?? json();
}

/**
 * The stretch of the text that a place stands for.
 * @param {EditorState} state
 * @param {import("./api.js").Place} place
 */
export function rangeOf(state, place) {
  if ("pointer" in place) return rangeOfPointer(state, place.pointer);
  const line = state.doc.line(Math.min(place.line, state.doc.lines));
  // Columns count code points, and the editor counts UTF-16 units.
  const before = [...line.text].slice(0, place.column - 1).join("");
  const word = line.text.slice(before.length).match(/^([\w-]+|"([^"\\]|\\.)*"|.)/u)?.[0] ?? "";
  return { from: line.from + before.length, to: line.from + before.length + word.length };
}

/**
 * The key or item that a pointer ends in, or else the last one on its way that is there.
 * @param {EditorState} state
 * @param {string} pointer
 */
function rangeOfPointer(state, pointer) {
  let value = ensureSyntaxTree(state, state.doc.length, 100)?.topNode.firstChild;
  let range = { from: value?.from ?? 0, to: Math.min((value?.from ?? 0) + 1, state.doc.length) };
  for (const step of pointer.split("/").slice(1)) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    const entry = value && entryOf(state, value, key);
    if (!entry) break;
    const shown = entry.firstChild ?? entry;
    range = { from: shown.from, to: shown.to };
    value = entry.name === "Property" ? entry.lastChild : entry;
  }
  return range;
}

/**
 * @param {EditorState} state
 * @param {SyntaxNode} container
 * @param {string} key
 */
function entryOf(state, container, key) {
  const entries = [];
  for (let node = container.firstChild; node; node = node.nextSibling) {
    if (/^\w/.test(node.name)) entries.push(node);
  }
  if (container.name === "Array") return entries[Number(key)];
  return entries.find(
    ({ firstChild: name }) => name && state.sliceDoc(name.from, name.to) === JSON.stringify(key),
  );
}
