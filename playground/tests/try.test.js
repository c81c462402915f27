// Texts, cases, changes and exports.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { press, see, shoot, start, tab, visit, write } from "./support.js";

test("a text shows where it stops, why, and what may come", async (t) => {
  const page = await visit(t, (await start(t, ["builtin:sql"])).url, { colorScheme: "dark" });
  await tab(page, "Try");
  await write(page, "trial", "SELECT '😀' FROM t WHERE a BETWEN 1");
  await see(page, "#verdict", /expected 'BETWEEN'.*found 'BETWEN'/);
  await see(page, ".refused", /^N 1$/);
  await press(page, "Near misses");
  await see(page, "#samples", "is missing");
  await shoot(page, "try");
  await write(page, "trial", "SELECT * ");
  await see(page, "#verdict", /can't end here.*May come next:'FROM'/);
  await press(page, "Samples");
  await page.locator("[value=random][aria-pressed=true]").waitFor();
  await page.locator("#samples .text").first().click();
  await see(page, "#verdict", "It matches");
});

test("cases show on the diagram, outlast a reload, and run as a file", async (t) => {
  const { url, folder, run } = await start(t, []);
  const page = await visit(t, url);
  await tab(page, "Try");
  await write(page, "trial", '{"name": "Ada", "age": 36, "role": "admin"}');
  await press(page, "Must match");
  await write(page, "trial", '{"name": "Ada", "age": 131, "role": "admin"}');
  await see(page, "#verdict", "/age: over the maximum of 130");
  await press(page, "Must not match");
  await page.reload();
  await see(page, "#trial", "131");
  await tab(page, "Diagram");
  await see(page, "[data-kind=unreached]", "guest");
  assert.equal(await page.locator("[data-kind=unreached]", { hasText: "admin" }).count(), 0);
  await shoot(page, "unreached");
  await tab(page, "Cases");
  await see(page, "#case-list", /2 of 2 cases passed.*no text has the value "guest"/);
  await shoot(page, "cases");

  await tab(page, "Try");
  await press(page, "Covering set");
  await press(page, "Keep all as cases");
  await tab(page, "Cases");
  await see(page, "#case-list", "The cases reach all of the grammar");
  const download = page.waitForEvent("download");
  await press(page, "Download the case file");
  await (await download).saveAs(join(folder, "cases.jsonl"));
  assert.equal(run("test", "cases.jsonl"), "1 of 1 cases passed\n");
});

test("an edit is compared with the saved grammar, and exported", async (t) => {
  const { url, run } = await start(t, ["g.regex"], {
    "g.regex": "[a-c]x\n",
    "new.regex": "[b-d]x",
  });
  const page = await visit(t, url, { permissions: ["clipboard-read", "clipboard-write"] });
  await tab(page, "Changes");
  await see(page, "#difference", "Edit the grammar");
  await write(page, "editor", "[b-d]x");
  await see(page, "#difference", /^Different.*saved one acceptsax.*your version acceptsdx/);
  await shoot(page, "changes");
  await tab(page, "Export");
  await press(page, "Copy");
  await see(page, "#copied", "Copied");
  assert.equal(
    await page.evaluate(() => navigator.clipboard.readText()),
    run("convert", "new.regex", "--to", "gbnf"),
  );
  await press(page, "Revert");
  await see(page, "#edited", "Saved");
});
