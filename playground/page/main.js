// The header, and the start of the page. Each tab sets itself up when its module is loaded.

import { call, describe } from "./api.js";
import "./cases.js";
import "./changes.js";
import "./diagram.js";
import { download, fill, find, make } from "./dom.js";
import { replace, setKind, view } from "./editor.js";
import "./export.js";
import { followFile, save, showBanner } from "./file.js";
import { setModel } from "./generate.js";
import "./problems.js";
import { doc, isEdited, on, open, restore, settings, store } from "./state.js";
import { showTab } from "./tabs.js";

/** @typedef {{name: string, kind: string, text: string, prompt: string}} Example */
/** @typedef {{file: {name: string, path: string, kind: string} | null, example: string | null, examples: Example[], model: string | null}} Start */

const THEMES = ["auto", "light", "dark"];

const documents = find("document", HTMLSelectElement);
const kind = find("kind", HTMLSelectElement);
const saveButton = find("save", HTMLButtonElement);
const revert = find("revert", HTMLButtonElement);
const theme = find("theme", HTMLButtonElement);

function showTheme() {
  document.documentElement.dataset.theme = settings.theme;
  fill(theme, `Theme: ${settings.theme}`);
}

theme.addEventListener("click", () => {
  settings.theme = THEMES[THEMES.indexOf(settings.theme) + 1] ?? "auto";
  store();
  showTheme();
});
kind.addEventListener("change", () => setKind(kind.value));
revert.addEventListener("click", () => {
  setKind(doc.saved.kind);
  replace(view, doc.saved.text);
  view.focus();
});
saveButton.addEventListener("click", () => {
  const ending = ["json_schema", "structural_tag"].includes(doc.kind) ? "json" : doc.kind;
  if (doc.isFile) save(doc);
  else download(`${doc.name}.${ending}`, doc.text);
});
addEventListener("keydown", (event) => {
  if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    saveButton.click();
  }
});

on("edit", () => {
  const hasEdits = isEdited(doc);
  kind.value = doc.kind;
  kind.disabled = doc.isFile;
  revert.disabled = !hasEdits;
  fill(saveButton, doc.isFile ? "Save" : "Download");
  fill(find("edited", HTMLElement), hasEdits ? "Edited" : doc.isFile && "Saved");
  document.title = `${hasEdits ? "• " : ""}${doc.name} – tokenmask`;
});

/** @param {Start} start */
async function begin({ file, example, examples, model }) {
  setModel(model);
  const blank = restore("new", { name: "new", kind: "gbnf", text: "" });
  const ready = examples.map((it) => restore(`example:${it.name}`, it));
  const own = file && restore(`file:${file.path}`, { ...file, text: "" });
  if (own && file) {
    own.kind = own.saved.kind = file.kind;
    await followFile(own);
  }
  const group = make("optgroup", "", ...ready.map((it) => new Option(it.name, it.id)));
  group.label = "Examples";
  fill(documents, own && new Option(own.name, own.id), new Option("New grammar", blank.id), group);

  // A reload comes back to the same document. A new tab starts with the one that the command names.
  const all = [own ?? [], ready, blank].flat();
  const wanted = [location.hash.slice(1), `example:${example}`].map((id) =>
    all.find((it) => it.id === id),
  );
  const show = (chosen = all[0] ?? blank) => {
    documents.value = chosen.id;
    history.replaceState(null, "", chosen.isFile ? location.pathname : `#${chosen.id}`);
    open(chosen);
  };
  documents.addEventListener("change", () => show(all.find((it) => it.id === documents.value)));
  show(wanted[0] ?? wanted[1]);
}

showTheme();
showTab(settings.tab);
await call("start", {}).then(begin, (error) => showBanner(describe(error)));
