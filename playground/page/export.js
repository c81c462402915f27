// The Export tab.

import { call, filler } from "./api.js";
import { fill, find, list, make } from "./dom.js";
import { linkTo } from "./editor.js";
import { grammar, settings, store } from "./state.js";
import { follow } from "./tabs.js";

/** A browser takes long to lay out more. */
const MOST_SHOWN = 100_000;

const show = filler(find("exported", HTMLElement));
const target = find("target", HTMLSelectElement);
const copy = find("copy", HTMLButtonElement);
const copied = find("copied", HTMLElement);
let exported = "";

function refresh() {
  copy.disabled = true;
  fill(copied);
  show(async (signal) => {
    /** @type {{text: string, losses: import("./api.js").Finding[]}} */
    const { text, losses } = await call("export", { grammar: grammar(), to: target.value }, signal);
    exported = text;
    copy.disabled = false;
    return [
      losses.length > 0 && make("p", "notice", "This export is looser than your grammar."),
      list("rows", losses, ({ place, message }) => [make("div", "", linkTo(place), message)]),
      make("pre", "box", text.slice(0, MOST_SHOWN)),
      text.length > MOST_SHOWN &&
        make("p", "muted", "This is only the start. Copy takes all of it."),
    ];
  });
}

target.value = settings.target;
target.addEventListener("change", () => {
  settings.target = target.value;
  store();
  refresh();
});
copy.addEventListener("click", () => {
  navigator.clipboard.writeText(exported).then(
    () => fill(copied, "Copied."),
    () => fill(copied, "The browser has refused to copy."),
  );
});
follow("export", ["grammar"], refresh);
