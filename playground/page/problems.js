// Errors and lints, as the user types. The lints come second, since they may take a while.

import { call, describe, Refusal } from "./api.js";
import { counted, fill, find, list, make } from "./dom.js";
import { linkTo, underline } from "./editor.js";
import { grammar, on } from "./state.js";

const status = find("status", HTMLElement);
const problems = find("problems", HTMLElement);
let latest = new AbortController();

/**
 * @param {import("./api.js").Finding[]} findings
 * @param {"error" | "warning"} severity
 * @param {HTMLElement} summary
 */
function show(findings, severity, summary) {
  underline(findings.slice(0, 200).map((finding) => ({ ...finding, severity })));
  fill(problems, ...list("", findings, ({ place, message }) => [linkTo(place), message]).children);
  fill(status, summary);
}

async function check() {
  latest.abort();
  latest = new AbortController();
  const [{ signal }, body] = [latest, { grammar: grammar() }];
  const slow = setTimeout(
    () => signal.aborted || fill(status, make("span", "muted", "Compiling…")),
    400,
  );
  try {
    const warnings = await call("compile", body, signal).finally(() => clearTimeout(slow));
    const interim = setTimeout(() => {
      if (!signal.aborted)
        show(warnings, "warning", make("span", "muted", "It compiles. Looking for lints…"));
    }, 300);
    const lints = await call("lint", body, signal).finally(() => clearTimeout(interim));
    const all = [...warnings, ...lints];
    const summary = all.length
      ? make("span", "warn", counted(all.length, "warning"))
      : make("span", "good", "No problems");
    show(all, "warning", summary);
  } catch (error) {
    if (signal.aborted) return;
    const place = error instanceof Refusal ? error.place : null;
    show([{ message: describe(error), place }], "error", make("span", "bad", "1 error"));
  }
}

// The places in an answer are those of the text that was sent.
on("edit", () => latest.abort());
on("grammar", check);
