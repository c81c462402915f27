// Calls to the command that serves this page.

import { fill, make } from "./dom.js";

/** @typedef {{line: number, column: number} | {pointer: string}} Place */
/** @typedef {{message: string, place?: Place | null, hint?: string | null}} Finding */

/** The command has answered with an error. */
export class Refusal extends Error {
  /** @param {Finding} finding */
  constructor(finding) {
    super(finding.hint ? `${finding.message} (${finding.hint})` : finding.message);
    this.place = finding.place;
  }
}

/**
 * @param {string} name
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
export async function send(name, body, signal) {
  // Half of a surrogate pair is no character, and can't be sent.
  const text = JSON.stringify(body, (_, it) => (typeof it === "string" ? it.toWellFormed() : it));
  const response = await fetch(`call/${name}`, { method: "POST", body: text, signal });
  if (response.status === 400) throw new Refusal((await response.json()).error);
  if (response.status === 413) throw new Refusal({ message: "this is too large to send" });
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

/**
 * @param {string} name
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
export async function call(name, body, signal) {
  const answer = await (await send(name, body, signal)).json();
  signal?.throwIfAborted();
  return answer;
}

/** @param {unknown} error */
export function describe(error) {
  return error instanceof Refusal ? error.message : "tokenmask doesn't answer";
}

/**
 * Gives a function that fills an element with the result of some work. Each use gives up the one
 * before, which stops its calls. After an error, the old content stays below that.
 * @param {HTMLElement} element
 */
export function filler(element) {
  let latest = new AbortController();
  /** @param {(signal: AbortSignal) => Promise<import("./dom.js").Child[]>} work */
  return async (work) => {
    latest.abort();
    latest = new AbortController();
    const { signal } = latest;
    element.ariaBusy = "true";
    try {
      const children = await work(signal);
      if (!signal.aborted) fill(element, ...children);
    } catch (error) {
      if (signal.aborted) return;
      element.querySelector(".failure")?.remove();
      element.prepend(make("p", "notice failure", describe(error)));
    }
    if (!signal.aborted) element.ariaBusy = "false";
  };
}
