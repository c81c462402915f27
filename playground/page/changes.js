// The Changes tab: how the edited grammar differs from the saved one.

import { call, filler } from "./api.js";
import { find, make } from "./dom.js";
import { linkTo } from "./editor.js";
import { doc, grammar, isEdited } from "./state.js";
import { follow } from "./tabs.js";
import { textButton } from "./try.js";

/** @typedef {{text: string | null, why: import("./api.js").Finding | null, is_proven: boolean}} Side */

const show = filler(find("difference", HTMLElement));

/** @type {Record<string, [string, string]>} */
const VERDICTS = {
  same: ["Same. ", "Both accept the same."],
  wider: ["Wider. ", "Your version accepts all that the saved one does, and more."],
  narrower: ["Narrower. ", "Your version accepts only a part of what the saved one does."],
  different: ["Different. ", "Each accepts something that the other doesn't."],
  unknown: ["Unknown. ", ""],
};

/**
 * @param {string} title
 * @param {Side} side
 * @param {boolean} isPlaceInEditor
 */
function direction(title, { text, why, is_proven }, isPlaceInEditor) {
  const none = make("p", "muted", is_proven ? "Nothing." : "No example was found.");
  const reason = why && make("p", "muted", `${why.message} `, isPlaceInEditor && linkTo(why.place));
  return [
    make("h2", "", title),
    text === null ? none : make("div", "box", textButton(text)),
    reason,
  ];
}

follow("changes", ["grammar"], () =>
  show(async (signal) => {
    if (!isEdited(doc)) {
      return [
        make(
          "p",
          "muted",
          "Edit the grammar to see what it gains and loses against the saved one.",
        ),
      ];
    }
    /** @type {{verdict: string, lost: Side, gained: Side, why_unknown: string | null}} */
    const found = await call(
      "diff",
      { grammar: grammar(), saved: { ...grammar(), ...doc.saved } },
      signal,
    );
    const [name, meaning] = VERDICTS[found.verdict] ?? [];
    return [
      make("p", "", make("strong", "", name), meaning, found.why_unknown),
      ...direction("Only the saved one accepts", found.lost, true),
      ...direction("Only your version accepts", found.gained, false),
    ];
  }),
);
