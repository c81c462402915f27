// Follows the grammar's file, and saves it.

import { call, describe, Refusal } from "./api.js";
import { button, fill, find } from "./dom.js";
import { replace, view } from "./editor.js";
import { doc, edited, store } from "./state.js";

/** @typedef {import("./state.js").Doc} Doc */
/** @typedef {{version: string, text?: string, error?: string}} OnDisk */

const POLL_MS = 700;
const banner = find("banner", HTMLElement);

/** The latest version on disk, and the latest that the user has had in the editor or has chosen to write over. */
let [known, seen] = ["", ""];

/** Reading and saving take turns, so that neither acts on what the other has just outdated. */
let turn = Promise.resolve();

/** @param {() => Promise<void>} work */
function inTurn(work) {
  turn = turn.then(work, work);
  return turn;
}

/** @param {...import("./dom.js").Child} children */
export function showBanner(...children) {
  fill(banner, ...children);
  banner.hidden = children.length === 0;
}

/**
 * Takes a version as the saved one.
 * @param {Doc} file
 * @param {OnDisk} onDisk
 * @param {boolean} replacesText
 */
function accept(file, { version, text = "" }, replacesText) {
  seen = version;
  file.saved.text = text;
  if (replacesText && file === doc) replace(view, text);
  if (replacesText) file.text = text;
  if (file === doc) edited();
  store(file);
  showBanner();
}

/** @param {Doc} file */
async function read(file) {
  /** @type {OnDisk | null} */
  const onDisk = await call("file", { version: known });
  if (!onDisk) return;
  known = onDisk.version;
  const keepMine = button("", "Keep my text", () => accept(file, onDisk, false));
  if (onDisk.error) {
    showBanner(onDisk.error, keepMine);
  } else if (onDisk.text === file.saved.text || onDisk.text === file.text) {
    accept(file, onDisk, false);
  } else if (file.text === file.saved.text) {
    accept(file, onDisk, true);
  } else {
    const load = button("", "Load the file", () => accept(file, onDisk, true));
    showBanner(`${file.name} has changed on disk, and you have unsaved edits.`, load, keepMine);
  }
}

/**
 * Reads the file now, and then keeps doing so.
 * @param {Doc} file
 */
export async function followFile(file) {
  try {
    await inTurn(() => read(file));
  } catch {
    known = "";
    showBanner(
      "tokenmask doesn't answer. Your work is kept in this browser. Start the playground again, and open its new address.",
    );
  }
  setTimeout(() => followFile(file), POLL_MS);
}

/** @param {Doc} file */
export function save(file) {
  return inTurn(async () => {
    const { text } = file;
    try {
      const version = await call("save", { text, version: seen });
      if (version === null) {
        known = "";
        await read(file);
        if (!banner.hidden) banner.prepend("Not saved: ");
      } else {
        known = version;
        accept(file, { version, text }, false);
      }
    } catch (error) {
      showBanner(
        `Not saved: ${describe(error)}`,
        error instanceof Refusal && button("", "OK", () => showBanner()),
      );
    }
  });
}
