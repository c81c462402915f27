// The Diagram tab.

import { call, filler } from "./api.js";
import { button, fill, find, make } from "./dom.js";
import { reveal } from "./editor.js";
import { caseTexts, grammar, on } from "./state.js";
import { follow } from "./tabs.js";

const container = find("diagrams", HTMLElement);
const show = filler(container);
const search = find("find-rule", HTMLInputElement);
const earlier = find("earlier", HTMLButtonElement);
const later = find("later", HTMLButtonElement);

/** The names of all rules, and which of them are drawn. */
let page = { names: /** @type {string[]} */ ([]), first: 0, page: 1 };

/**
 * The command has escaped every label, and the page's policy lets no script in it run.
 * @param {string} text
 * @param {string} name
 */
function drawing(text, name) {
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const [, , width, height] = svg.getAttribute("viewBox")?.split(" ") ?? [];
  svg.style.width = `${width}px`;
  svg.style.aspectRatio = `${width} / ${height}`;
  // It shrinks a little to fit, and then scrolls.
  svg.style.maxWidth = `max(100%, ${Number(width) * 0.75}px)`;
  svg.role = "group";
  svg.ariaLabel = `Diagram of ${name}`;
  // The style sheet keeps a label's spaces, so it would also show the line break before each.
  for (const label of svg.querySelectorAll("text"))
    label.textContent = label.textContent.replace(/^\n/, "");
  for (const rule of svg.querySelectorAll("[data-rule]")) {
    rule.setAttribute("tabindex", "0");
    rule.role = "link";
  }
  return make("div", "track", svg);
}

function refresh(first = page.first) {
  return show(async (signal) => {
    const answer = await call(
      "diagrams",
      { grammar: grammar(), texts: caseTexts(true), first },
      signal,
    );
    /** @type {{place: import("./api.js").Place | null, svg: string}[]} */
    const drawn = answer.drawn;
    page = answer;
    const last = page.first + drawn.length;
    find("paging", HTMLElement).hidden = page.names.length <= page.page;
    find("legend", HTMLElement).hidden = !drawn.some((it) =>
      it.svg.includes('data-kind="unreached"'),
    );
    fill(find("range", HTMLElement), `${page.first + 1} to ${last} of ${page.names.length}`);
    earlier.disabled = page.first === 0;
    later.disabled = last === page.names.length;
    return drawn.map(({ place, svg }, at) => {
      const name = page.names[page.first + at] ?? "";
      const caption = make(
        "figcaption",
        "",
        button("link", name, () => place && reveal(place)),
      );
      return make("figure", "", caption, drawing(svg, name));
    });
  });
}

/** @param {number} index */
async function goTo(index) {
  if (index < page.first || index >= page.first + page.page) await refresh(index);
  const figure = container.querySelectorAll("figure")[index - page.first];
  figure?.scrollIntoView({ block: "start" });
  figure?.querySelector("button")?.focus({ preventScroll: true });
}

/** @param {Event} event */
function followRule({ target }) {
  const index =
    target instanceof Element && target.closest("[data-rule]")?.getAttribute("data-rule");
  if (index) goTo(Number(index));
}

container.addEventListener("click", followRule);
container.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target instanceof SVGElement) {
    event.preventDefault();
    followRule(event);
  }
});
earlier.addEventListener("click", () => refresh(page.first - page.page));
later.addEventListener("click", () => refresh(page.first + page.page));

const namesLike = () =>
  page.names.filter((name) => name.toLowerCase().includes(search.value.toLowerCase()));
search.addEventListener("input", () => {
  fill(
    find("rule-names", HTMLElement),
    ...namesLike()
      .slice(0, 30)
      .map((name) => new Option(name)),
  );
});
search.addEventListener("change", () => {
  const name = page.names.includes(search.value) ? search.value : namesLike()[0];
  if (search.value && name) goTo(page.names.indexOf(name));
});

on("open", () => {
  page.first = 0;
  fill(container);
});
follow("diagram", ["grammar", "cases"], refresh);
