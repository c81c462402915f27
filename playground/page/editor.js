// The grammar's editor.

import { button, find } from "./dom.js";
import { languageOf, rangeOf } from "./languages.js";
import {
  bracketMatching,
  Compartment,
  classHighlighter,
  defaultKeymap,
  drawSelection,
  EditorState,
  EditorView,
  highlightActiveLine,
  highlightSelectionMatches,
  highlightSpecialChars,
  history,
  historyKeymap,
  keymap,
  lineNumbers,
  lintGutter,
  lintKeymap,
  placeholder,
  searchKeymap,
  setDiagnostics,
  syntaxHighlighting,
} from "./libraries.js";
import { doc, edited, on } from "./state.js";

/** @typedef {import("./api.js").Finding & {severity: "error" | "warning"}} Problem */

/**
 * What both of the page's editors have. Tab is left to move the focus.
 * @param {string} label
 * @param {(text: string) => void} changed
 */
export function basics(label, changed) {
  return [
    history(),
    drawSelection(),
    highlightSpecialChars(),
    EditorView.lineWrapping,
    EditorView.contentAttributes.of({ "aria-label": label }),
    keymap.of([...defaultKeymap, ...historyKeymap]),
    EditorView.updateListener.of((update) => update.docChanged && changed(update.state.sliceDoc())),
  ];
}

/**
 * Replaces an editor's text in a way that can be undone. The cursor stays, if it is in a part that does.
 * @param {EditorView} editor
 * @param {string} text
 */
export function replace(editor, text) {
  const old = editor.state.sliceDoc();
  const most = Math.min(old.length, text.length);
  let [from, tail] = [0, 0];
  while (from < most && old[from] === text[from]) from++;
  while (tail < most - from && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  const insert = text.slice(from, text.length - tail);
  editor.dispatch({ changes: { from, to: old.length - tail, insert } });
}

export const view = new EditorView({ parent: find("editor", HTMLElement) });
const language = new Compartment();

on("open", () => {
  const extensions = [
    basics("The grammar's text", (text) => {
      doc.text = text;
      edited();
    }),
    language.of(languageOf(doc.kind)),
    syntaxHighlighting(classHighlighter),
    lineNumbers(),
    lintGutter(),
    bracketMatching(),
    highlightActiveLine(),
    highlightSelectionMatches(),
    placeholder("Write or paste a grammar"),
    keymap.of([...searchKeymap, ...lintKeymap]),
  ];
  view.setState(EditorState.create({ doc: doc.text, extensions }));
});

/** @param {string} kind */
export function setKind(kind) {
  doc.kind = kind;
  view.dispatch({ effects: language.reconfigure(languageOf(kind)) });
  edited();
}

/** @param {Problem[]} problems */
export function underline(problems) {
  const diagnostics = problems.flatMap(({ place, message, severity }) =>
    place ? [{ ...rangeOf(view.state, place), message, severity }] : [],
  );
  view.dispatch(setDiagnostics(view.state, diagnostics));
}

/** @param {import("./api.js").Place} place */
export function reveal(place) {
  const { from, to } = rangeOf(view.state, place);
  const effects = EditorView.scrollIntoView(from, { y: "center" });
  view.dispatch({ selection: { anchor: from, head: to }, effects });
  view.focus();
}

/**
 * A button that names a place, and goes there.
 * @param {import("./api.js").Place | null | undefined} place
 */
export function linkTo(place) {
  if (!place) return null;
  const label = "pointer" in place ? place.pointer || "root" : `line ${place.line}`;
  return button("link where", label, () => reveal(place));
}
