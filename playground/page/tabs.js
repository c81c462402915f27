// The tabs. Only the one that is shown does any work.

import { find, moved } from "./dom.js";
import { on, settings, store } from "./state.js";

const tabs = [...document.querySelectorAll("button")].filter((it) => it.role === "tab");

/** @type {Map<string, () => void>} */
const refreshers = new Map();
/** @type {Set<string>} */
const stale = new Set();

/** @param {Element} tab */
const panelOf = (tab) => tab.getAttribute("aria-controls") ?? "";

/**
 * Has `refresh` called after each of these changes, once the tab is shown.
 * @param {string} name
 * @param {import("./state.js").Change[]} changes
 * @param {() => void} refresh
 */
export function follow(name, changes, refresh) {
  refreshers.set(name, refresh);
  for (const change of changes)
    on(change, () => (settings.tab === name ? refresh() : stale.add(name)));
}

/** @param {string} name */
export function showTab(name) {
  settings.tab = name;
  store();
  for (const tab of tabs) {
    const isShown = panelOf(tab) === name;
    tab.ariaSelected = String(isShown);
    tab.tabIndex = isShown ? 0 : -1;
    find(panelOf(tab), HTMLElement).hidden = !isShown;
  }
  if (stale.delete(name)) refreshers.get(name)?.();
}

/**
 * @param {string} name
 * @param {string} label
 */
export function labelTab(name, label) {
  tabs.find((tab) => panelOf(tab) === name)?.replaceChildren(label);
}

for (const [at, tab] of tabs.entries()) {
  tab.addEventListener("click", () => showTab(panelOf(tab)));
  tab.addEventListener("keydown", (event) => {
    const next = tabs[moved(event, at, tabs.length) ?? -1];
    next?.focus();
    next?.click();
  });
}
