// The Cases tab.

import { call, describe, filler } from "./api.js";
import { button, counted, download, find, list, make } from "./dom.js";
import { linkTo } from "./editor.js";
import { caseTexts, doc, grammar, keep, on } from "./state.js";
import { follow, labelTab } from "./tabs.js";
import { textButton } from "./try.js";

const show = filler(find("case-list", HTMLElement));
const downloadButton = find("download", HTMLButtonElement);

/** @typedef {{accept: (string | null)[], reject: (string | null)[], unreached: import("./api.js").Finding[] | null}} Report */

/** @param {string} text */
function remove(text) {
  doc.cases = doc.cases.filter((it) => it.text !== text);
  keep([]);
  downloadButton.focus();
}

/**
 * @param {string} title
 * @param {string[]} texts
 * @param {(string | null)[] | undefined} faults
 */
function group(title, texts, faults) {
  const cases = texts.map((text, at) => ({ text, fault: faults?.[at] }));
  /** @param {(typeof cases)[0]} one */
  const row = ({ text, fault }) => [
    faults && make("span", fault ? "bad" : "good", fault ? "✗" : "✓"),
    make("div", "", textButton(text), fault && make("p", "bad", fault)),
    button("quiet", "Remove", () => remove(text)),
  ];
  const failing = cases.filter((it) => it.fault);
  const sorted = [...failing, ...cases.filter((it) => !it.fault)];
  return texts.length ? [make("h2", "", title), list("rows", sorted, row)] : [];
}

/** @param {Report["unreached"] | undefined} gaps */
function coverage(gaps) {
  if (!gaps) return [];
  const rows = list("rows", gaps, ({ place, message }) => [
    make("div", "", linkTo(place), message),
  ]);
  return [
    make("h2", "", "Not reached"),
    gaps.length ? rows : make("p", "good", "The cases reach all of the grammar."),
  ];
}

function refresh() {
  show(async (signal) => {
    if (doc.cases.length === 0) {
      return [
        make(
          "p",
          "muted",
          "There are no cases yet. Under Try, keep the texts that must and must not match. The diagram then shows what they don't reach.",
        ),
      ];
    }
    const [accept, reject] = [caseTexts(true), caseTexts(false)];
    /** @type {Report | undefined} */
    let report;
    let summary;
    try {
      report = /** @type {Report} */ (
        await call("cases", { grammar: grammar(), accept, reject }, signal)
      );
      const failed = [...report.accept, ...report.reject].filter(Boolean).length;
      summary = make(
        "p",
        failed ? "bad" : "good",
        `${doc.cases.length - failed} of ${counted(doc.cases.length, "case")} passed.`,
      );
    } catch (error) {
      summary = make("p", "notice", describe(error));
    }
    return [
      summary,
      ...group("Must match", accept, report?.accept),
      ...group("Must not match", reject, report?.reject),
      ...coverage(report?.unreached),
    ];
  });
}

/** A schema goes in as it was written, on one line, so that its numbers keep every digit. */
function grammarField() {
  try {
    if (doc.kind === "json_schema" && JSON.parse(doc.text) !== undefined)
      return doc.text.trim().replace(/\s*\n\s*/g, " ");
  } catch {
    // `tokenmask test` will say what is wrong with it.
  }
  return JSON.stringify(doc.kind === "regex" ? doc.text.replace(/\n$/, "") : doc.text);
}

downloadButton.addEventListener("click", () => {
  const name = doc.name.replace(/\.[^.]*$/, "");
  const fields = { name, kind: doc.kind, accept: caseTexts(true), reject: caseTexts(false) };
  download(
    `${name}.cases.jsonl`,
    `${JSON.stringify(fields).slice(0, -1)},"grammar":${grammarField()}}\n`,
  );
});

function count() {
  labelTab("cases", doc.cases.length ? `Cases (${doc.cases.length})` : "Cases");
  downloadButton.disabled = doc.cases.length === 0;
}

on("open", count);
on("cases", count);
follow("cases", ["grammar", "cases"], refresh);
