// The Try tab: a text with its verdict, and texts that the grammar makes.

import { call, filler } from "./api.js";
import { button, counted, fill, find, list, make, visible } from "./dom.js";
import { basics, linkTo, replace } from "./editor.js";
import {
  Decoration,
  EditorState,
  EditorView,
  placeholder,
  StateEffect,
  StateField,
} from "./libraries.js";
import { doc, grammar, keep, on, store } from "./state.js";
import { follow, showTab } from "./tabs.js";

/** The most next words that are shown. */
const MOST_WORDS = 40;

const trial = new EditorView({ parent: find("trial", HTMLElement) });
const showVerdict = filler(find("verdict", HTMLElement));
const showSamples = filler(find("samples", HTMLElement));
const kept = find("kept", HTMLElement);
const keepAll = find("keep-all", HTMLButtonElement);
const sets = [...find("sets", HTMLElement).querySelectorAll("button")].filter((it) => it.value);

/** @type {import("@codemirror/state").StateEffectType<number>} */
const refuseFrom = StateEffect.define();

/** Marks the text from where it stops matching. */
const refused = StateField.define({
  create: () => Decoration.none,
  update(marks, { effects, changes, newDoc }) {
    const from = effects.find((effect) => effect.is(refuseFrom))?.value;
    if (from === undefined) return marks.map(changes);
    const mark = Decoration.mark({ class: "refused" });
    return from < newDoc.length ? Decoration.set(mark.range(from, newDoc.length)) : Decoration.none;
  },
  provide: (field) => EditorView.decorations.from(field),
});

/**
 * A link beside the reason names its line.
 * @param {string} message
 */
const withoutLine = (message) => message.replace(/ on line \d+$/, " on");

function match() {
  showVerdict(async (signal) => {
    /** @type {{offset: number, reason: import("./api.js").Finding | null, next: string[]}} */
    const { offset, reason, next } = await call(
      "match",
      { grammar: grammar(), text: doc.trial },
      signal,
    );
    trial.dispatch({ effects: refuseFrom.of(offset) });
    const isUnfinished = offset === doc.trial.length;
    const words = next.slice(0, MOST_WORDS).map((word) => make("code", "", word));
    const more =
      next.length > MOST_WORDS && make("span", "muted", `and ${next.length - MOST_WORDS} more`);
    const label = make("span", "muted", isUnfinished ? "May come next:" : "Could come there:");
    return [
      !reason && make("p", "good", "✓ It matches."),
      reason &&
        isUnfinished &&
        make(
          "p",
          "warn",
          doc.trial ? "So far it fits, but it can't end here." : "The empty text doesn't match.",
        ),
      reason &&
        !isUnfinished &&
        make(
          "p",
          "",
          make("span", "bad", `✗ ${withoutLine(reason.message)} `),
          linkTo(reason.place),
        ),
      make("p", "words", label, ...words, more),
    ];
  });
}

/**
 * Puts a text into this tab.
 * @param {string} text
 */
export function tryText(text) {
  showTab("try");
  replace(trial, text);
  trial.focus();
}

/**
 * A text that is tried when it is pressed.
 * @param {string} text
 */
export function textButton(text) {
  const element = button(text ? "link text" : "link muted", visible(text) || "the empty text", () =>
    tryText(text),
  );
  element.title = "Try this text";
  return element;
}

/** @param {import("./state.js").Case[]} cases */
function keepAndSay(cases) {
  keep(cases);
  fill(
    kept,
    `Kept. There ${doc.cases.length === 1 ? "is" : "are"} ${counted(doc.cases.length, "case")}.`,
  );
}

/** @param {import("./state.js").Sample} sample */
const asCase = ({ text, reason }) => ({ text, accepts: reason === undefined });

function sampleList() {
  for (const set of sets) set.ariaPressed = String(set.value === doc.samples?.set);
  keepAll.hidden = !doc.samples?.texts.length;
  if (!doc.samples) return [];
  if (doc.samples.texts.length === 0) return [make("p", "muted", "There are none.")];
  /** @param {import("./state.js").Sample} sample */
  const row = (sample) => [
    make("div", "", textButton(sample.text), sample.reason && make("p", "muted", sample.reason)),
    button("quiet", "Keep", () => keepAndSay([asCase(sample)])),
  ];
  return [list("rows", doc.samples.texts, row)];
}

/** @param {string} set */
function draw(set) {
  showSamples(async (signal) => {
    doc.samples = { set, texts: await call("samples", { grammar: grammar(), set }, signal) };
    drawnFor = doc.text;
    store(doc);
    return sampleList();
  });
}

/** The grammar that the samples are of. */
let drawnFor = "";

for (const set of sets) set.addEventListener("click", () => draw(set.value));
keepAll.addEventListener("click", () => keepAndSay(doc.samples?.texts.map(asCase) ?? []));
for (const [id, accepts] of Object.entries({ "keep-accept": true, "keep-reject": false })) {
  find(id, HTMLElement).addEventListener("click", () => keepAndSay([{ text: doc.trial, accepts }]));
}

on("open", () => {
  const extensions = [
    basics("A text to match", (text) => {
      doc.trial = text;
      store(doc);
      fill(kept);
      match();
    }),
    // A carriage return is a character of the text like any other.
    EditorState.lineSeparator.of("\n"),
    placeholder("Type a text to match"),
    refused,
  ];
  trial.setState(EditorState.create({ doc: doc.trial, extensions }));
  drawnFor = doc.text;
  fill(kept);
  showSamples(async () => sampleList());
});

follow("try", ["grammar"], () => {
  match();
  if (doc.samples && drawnFor !== doc.text) draw(doc.samples.set);
});
