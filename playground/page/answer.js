// Shows a model's answer: its tokens, what the model wanted at each, and its values with their quotes.

import { fill, find, make, moved, visible } from "./dom.js";

/**
 * @typedef {object} Token
 * @property {string} text What it adds to the answer, in whole characters.
 * @property {boolean} is_end
 * @property {string} got
 * @property {number} probability
 * @property {string} wanted
 * @property {number} wanted_probability
 * @property {number} removed
 * @property {string | null} reason
 */

/**
 * @typedef {object} Value
 * @property {string} pointer
 * @property {string | null} text
 * @property {number} confidence
 * @property {{source: string, start: number, end: number} | null} quote
 * @property {boolean} is_repaired
 * @property {boolean} is_overruled
 */

/**
 * @typedef {object} Result
 * @property {string} finish
 * @property {number | null} overruled_tail The length of the end that is not the model's own.
 * @property {string[]} overruled_by
 * @property {string[]} repaired
 * @property {string[]} warnings
 * @property {Value[]} values
 * @property {Record<string, string> | null} sources
 */

/** @typedef {{tokens: Token[], result: Result | null, error: string | null}} Answer */

const tokens = find("tokens", HTMLElement);
const outcome = find("outcome", HTMLElement);

/** @type {Token[]} */
let shown = [];

/** @param {number} share */
const percent = (share) => `${(share * 100).toFixed(1)}%`;

/** @param {Token} token */
export function addToken(token) {
  const element = make(
    "span",
    token.is_end ? "end muted" : "",
    token.is_end ? "end" : visible(token.text).replaceAll("↵\n", " \n"),
  );
  element.style.setProperty("--removed", String(token.removed));
  element.role = "option";
  element.tabIndex = shown.length === 0 ? 0 : -1;
  shown.push(token);
  tokens.append(element);
}

/** @param {number} index */
function select(index) {
  const token = shown[index];
  if (!token) return;
  for (const [at, element] of [...tokens.querySelectorAll("span")].entries()) {
    element.ariaSelected = String(at === index);
    element.tabIndex = at === index ? 0 : -1;
  }
  /** @type {(label: string, text: string, share: number) => HTMLElement} */
  const row = (label, text, share) =>
    make(
      "tr",
      "",
      make("th", "", label),
      make("td", "text", text),
      make("td", "share", percent(share)),
    );
  const rows = [
    row("Written", visible(JSON.stringify(token.got)), token.probability),
    row("The model wanted", visible(JSON.stringify(token.wanted)), token.wanted_probability),
    row("The mask removed", "", token.removed),
  ];
  const reason = token.reason && make("p", "", make("span", "muted", "Refused: "), token.reason);
  fill(find("token", HTMLElement), make("div", "box", make("table", "", ...rows), reason));
}

/** @param {Event} event */
const indexOf = ({ target }) =>
  [...tokens.children].findIndex((it) => it.isSameNode(/** @type {Node} */ (target)));

tokens.addEventListener("focusin", (event) => select(indexOf(event)));
tokens.addEventListener("keydown", (event) => {
  tokens.querySelectorAll("span")[moved(event, indexOf(event), shown.length) ?? -1]?.focus();
});

/**
 * Starts the view anew, with the tokens that an answer has so far.
 * @param {Answer | null} answer
 */
export function showTokens(answer) {
  shown = [];
  for (const id of ["tokens", "values", "outcome"]) fill(find(id, HTMLElement));
  fill(
    find("token", HTMLElement),
    make("p", "muted", "Select a token to see what the model wanted there."),
  );
  find("answer", HTMLElement).hidden = !answer;
  answer?.tokens.forEach(addToken);
}

/** @param {string} words */
export function showProgress(words) {
  fill(outcome, make("p", "muted", words));
}

/**
 * Says how an answer has ended. Its tokens are shown already.
 * @param {Answer} answer
 */
export function showEnd({ result, error }) {
  find("answer", HTMLElement).hidden = shown.length === 0;
  if (!result) {
    fill(
      outcome,
      error
        ? make("p", "notice bad", error)
        : make("p", "warn", "Stopped. The answer is not complete."),
    );
    return;
  }
  markOverruled(result.overruled_tail);
  const repaired = result.repaired.map((pointer) => pointer || "the answer").join(", ");
  const warnings = result.warnings.map((warning) => make("p", "warn", warning));
  fill(
    outcome,
    summary(result),
    repaired && make("p", "warn", `Repaired: ${repaired}`),
    ...warnings,
  );
  showValues(result);
}

/** @param {Result} result */
function summary({ finish, overruled_by }) {
  if (finish === "stop") return make("p", "good", "✓ Finished.");
  const cause = overruled_by.join("; ") || "The tokens ran short, so it was steered to a close";
  const [label, words] =
    finish === "overruled"
      ? [
          "Overruled.",
          `${cause}. The underlined part is valid, but not what the model would have written.`,
        ]
      : ["Cut off.", "The answer is not complete. Allow more tokens."];
  return make("p", "notice bad", make("span", "", make("strong", "bad", `${label} `), words));
}

/** @param {number | null} length */
function markOverruled(length) {
  if (length === null) return;
  // If the budget has only ended the answer early, its last token stands for that.
  let left = Math.max(length, 1);
  for (let at = shown.length - 1; at >= 0 && left > 0; at--) {
    tokens.children[at]?.classList.add("overruled");
    left -= shown[at]?.text.length ?? 0;
  }
}

/** @param {Result} result */
function showValues({ values, sources }) {
  if (values.length === 0) return;
  const quoted = make("div", "");
  /** @param {Value} [lit] */
  const showSources = (lit) => {
    const named = Object.entries(sources ?? {}).filter(([name]) =>
      values.some((it) => it.quote?.source === name),
    );
    fill(
      quoted,
      ...named.flatMap(([name, text]) => [
        make("h2", "", `Source: ${name}`),
        source(name, text, values, lit),
      ]),
    );
    const mark = quoted.querySelector(".lit");
    const box = mark?.parentElement;
    if (mark && box)
      box.scrollTop += mark.getBoundingClientRect().top - box.getBoundingClientRect().top - 40;
  };
  const rows = values.map((value) => {
    const meter = Object.assign(make("meter", ""), {
      value: value.confidence,
      low: 0.5,
      high: 0.8,
      optimum: 1,
      ariaLabel: "Confidence",
    });
    const note = value.is_overruled
      ? make("span", "bad", " overruled")
      : value.is_repaired && make("span", "warn", " repaired");
    const row = make(
      "tr",
      "",
      make("th", "text", value.pointer || "/"),
      make("td", "text", visible(value.text ?? ""), note),
      make("td", "share", meter),
      make("td", "share", percent(value.confidence)),
    );
    if (value.quote) {
      row.tabIndex = 0;
      for (const type of ["focus", "pointerenter"])
        row.addEventListener(type, () => showSources(value));
    }
    return row;
  });
  showSources();
  fill(
    find("values", HTMLElement),
    make("h2", "", "Values, and the model's confidence in each"),
    make("table", "", ...rows),
    quoted,
  );
}

/**
 * A source with its quotes marked. Their offsets count code points, and they may overlap.
 * @param {string} name
 * @param {string} text
 * @param {Value[]} values
 * @param {Value} [lit]
 */
function source(name, text, values, lit) {
  const symbols = [...text];
  const quotes = values.flatMap(({ quote }) => (quote?.source === name ? [quote] : []));
  const cuts = [...new Set([0, ...quotes.flatMap((it) => [it.start, it.end])])].sort(
    (a, b) => a - b,
  );
  const pieces = cuts.map((start, at) => {
    const piece = symbols.slice(start, cuts[at + 1]).join("");
    const around = quotes.filter((it) => it.start <= start && start < it.end);
    return around.length
      ? make("mark", around.some((it) => it === lit?.quote) ? "lit" : "", piece)
      : piece;
  });
  return make("div", "box source", ...pieces);
}
