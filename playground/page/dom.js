// Makes and finds elements. A string always becomes text, and never markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Child} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @param {string} className
 * @param {string} label
 * @param {() => void} action
 */
export function button(className, label, action) {
  const element = make("button", className, label);
  element.type = "button";
  element.addEventListener("click", action);
  return element;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page lacks #${id}`);
  return element;
}

/** The most rows of a list that are shown. */
const MOST_ROWS = 200;

/**
 * @template T
 * @param {string} className
 * @param {T[]} entries
 * @param {(entry: T, index: number) => Child[]} row
 */
export function list(className, entries, row) {
  const rows = entries.slice(0, MOST_ROWS).map((entry, at) => make("li", "", ...row(entry, at)));
  const more = entries.length - rows.length;
  return make("ul", className, ...rows, more > 0 && make("li", "muted", `and ${more} more`));
}

/**
 * A text with signs for the characters that would not show, or would reorder their neighbours.
 * @param {string} text
 */
export function visible(text) {
  /** @param {string} symbol */
  const sign = (symbol) => `\\u{${symbol.codePointAt(0)?.toString(16)}}`;
  const shown = text.replace(/\r/g, "␍").replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, sign);
  return shown.replace(/\n/g, "↵\n");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string} name
 * @param {string} text
 */
export function download(name, text) {
  const link = make("a", "");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * Where an arrow, Home or End moves to in a row of `count` things.
 * @param {KeyboardEvent} event
 * @param {number} at
 * @param {number} count
 */
export function moved(event, at, count) {
  const targets = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: count - 1 };
  const target = Object.entries(targets).find(([key]) => key === event.key)?.[1];
  if (target === undefined || event.altKey || event.metaKey) return undefined;
  event.preventDefault();
  return (target + count) % count;
}
