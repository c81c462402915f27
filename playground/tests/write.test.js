// The editor, the diagrams and the file.

import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { press, see, shoot, start, tab, visit, write } from "./support.js";

test("every example compiles and has a diagram", async (t) => {
  const page = await visit(t, (await start(t, [])).url);
  await see(page, "#diagrams", "integer, ≥ 0, ≤ 130");
  await see(page, "#status", "No problems");
  await shoot(page, "schema");
  const ids = await page
    .locator("optgroup option")
    .evaluateAll((all) => all.map((it) => it.getAttribute("value")));
  assert.equal(ids.length, 15);
  for (const id of ids.slice(1)) {
    const linted = page.waitForResponse(/call\/lint$/);
    await page.selectOption("#document", id);
    assert.equal((await linted).status(), 200, `${id}`);
    await page.locator("#diagrams svg .terminal").first().waitFor();
    await shoot(page, `example-${id?.split(":")[1]}`);
  }
});

test("errors and lints are shown at their places", async (t) => {
  const page = await visit(t, (await start(t, ["builtin:json"])).url);
  await see(page, "#diagrams", "member");
  await write(page, "editor", 'root ::= "😀" missing');
  await see(page, ".cm-lintRange-error", /^missing$/);
  await see(page, "#problems", /line 1.*`missing`/);
  await write(page, "editor", 'root ::= sum\nsum ::= sum "+" sum | "1"');
  await see(page, ".cm-lintRange-warning", /^sum$/);
  await see(page, "#problems", "is ambiguous");
  await shoot(page, "lint");

  await page.selectOption("#kind", "json_schema");
  await write(
    page,
    "editor",
    '{"anyOf": [{"const": 1}, {"properties": {"a/b": {"minimum": "1"}}}]}',
  );
  await see(page, ".cm-lintRange-error", /^"minimum"$/);
  await page.locator("#problems .where").click();
  assert.equal(await page.evaluate(() => String(getSelection())), '"minimum"');
});

test("the page follows the file, and writes it only when asked", async (t) => {
  const { url, folder } = await start(t, ["g.gbnf"], { "g.gbnf": 'root ::= "one"\n' });
  const [page, path] = [await visit(t, url), join(folder, "g.gbnf")];
  await see(page, "#editor", '"one"');
  writeFileSync(path, 'root ::= "two"\n');
  await see(page, "#diagrams", "two");

  await write(page, "editor", 'root ::= "mine"');
  await see(page, "#diagrams", "mine");
  assert.equal(readFileSync(path, "utf8"), 'root ::= "two"\n');
  await page.keyboard.press("ControlOrMeta+s");
  await see(page, "#edited", "Saved");
  assert.equal(readFileSync(path, "utf8"), 'root ::= "mine"');
});

test("a change that the user has not seen is never written over", async (t) => {
  const { url, folder } = await start(t, ["g.gbnf"], { "g.gbnf": 'root ::= "one"' });
  const [page, path] = [await visit(t, url), join(folder, "g.gbnf")];
  await see(page, "#editor", '"one"');
  await write(page, "editor", 'root ::= "mine"');
  writeFileSync(path, 'root ::= "theirs"');
  await press(page, "Save");
  await see(page, "#banner", /Not saved.*has changed on disk/);
  await shoot(page, "conflict");
  await page.reload();
  await see(page, "#editor", '"mine"');
  await press(page, "Save");
  await see(page, "#banner", "Not saved");
  assert.equal(readFileSync(path, "utf8"), 'root ::= "theirs"');

  await press(page, "Keep my text");
  await press(page, "Save");
  await see(page, "#edited", "Saved");
  assert.equal(readFileSync(path, "utf8"), 'root ::= "mine"');
  rmSync(path);
  await see(page, "#banner", "can't read");
  await see(page, "#editor", '"mine"');
});

test("saving keeps a file's encoding and line ends", async (t) => {
  /** @param {string} word */
  const saved = (word) => Buffer.from(`\ufeffroot ::= "${word}"\r\n`, "utf16le");
  const { url, folder } = await start(t, ["g.gbnf"], { "g.gbnf": saved("é") });
  const page = await visit(t, url);
  await see(page, "#editor", '"é"');
  await write(page, "editor", 'root ::= "ü"\n');
  await press(page, "Save");
  await see(page, "#edited", "Saved");
  assert.deepEqual(readFileSync(join(folder, "g.gbnf")), saved("ü"));
});

test("2,000 rules are drawn a page at a time", async (t) => {
  const rules = Array.from({ length: 2000 }, (_, at) => `r${at} ::= "a${at}" | "(" r${at + 1} ")"`);
  const text = `root ::= r0\n${rules.join("\n")}\nr2000 ::= "last"`;
  const page = await visit(t, (await start(t, ["g.gbnf"], { "g.gbnf": text })).url);
  await see(page, "#range", "1 to 30 of 2002");
  await page.locator('[data-rule="30"]').press("Enter");
  await see(page, "#range", "31 to 60");
  await page.fill("#find-rule", "r2000");
  await page.press("#find-rule", "Enter");
  await see(page, "#diagrams", "last");
  await shoot(page, "large");
  assert(
    (await page.locator("figure").count()) <= 30 && (await page.locator(".cm-line").count()) < 500,
  );
});

test("an edit gives up the compile before it, and doesn't wait for it", async (t) => {
  const page = await visit(t, (await start(t, ["--limit", "compile-work=1000000000000"])).url);
  await see(page, "#status", "No problems");
  await write(page, "editor", '{"pattern": "a[ab]{40}$", "not": {"pattern": "a[a-c]{40}$"}}');
  await see(page, "#status", "Compiling");
  await write(page, "editor", '{"const": "quick"}');
  await see(page, "#diagrams", "quick");
  await see(page, "#status", "No problems");
});

test("it works with the keyboard, in the dark and in a narrow window", async (t) => {
  const { url } = await start(t, ["builtin:sql"]);
  const page = await visit(t, url, { viewport: { width: 380, height: 740 }, colorScheme: "dark" });
  await see(page, "#diagrams", "SELECT");
  await page.locator("#editor .cm-content").focus();
  for (let presses = 0; !(await page.locator("[role=tab]:focus").count()); presses++) {
    assert(presses < 4, "Tab must leave the editor");
    await page.keyboard.press("Tab");
  }
  for (const name of ["try", "cases", "changes", "export", "generate", "diagram"]) {
    await page.keyboard.press("ArrowRight");
    await page.locator(`#${name}`).waitFor();
    await page.locator("[aria-busy=true]").first().waitFor({ state: "detached" });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380, name);
    if (name === "try") await shoot(page, "narrow");
  }
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const dark = await background();
  await press(page, "Theme: auto");
  assert.notEqual(await background(), dark);
  await tab(page, "Generate");
  await see(page, "#no-model", "--model");
});
