// The Generate tab, on the test model.

import assert from "node:assert/strict";
import { test } from "node:test";
import { press, see, setting, shoot, start, tab, visit, write } from "./support.js";

test("with a model", async (t) => {
  const page = await visit(t, (await start(t, ["--model", setting("TOKENMASK_MODEL")])).url);
  await tab(page, "Generate");

  await t.test("each value has its confidence, and a quote lights up", async () => {
    await page.selectOption("#document", "example:quotes");
    await press(page, "Generate");
    await see(page, "#values", "/guest");
    const answer = JSON.parse(
      (await page.locator("#tokens span:not(.end)").allTextContents()).join(""),
    );
    assert.equal(await page.locator("#values meter").count(), 4);
    await page.locator("#values tr", { hasText: "/restaurant" }).focus();
    assert.equal((await page.locator("mark.lit").allTextContents()).join(""), answer.restaurant);
    await shoot(page, "quotes");
  });

  await t.test("a token shows what the model wanted, and why it was refused", async () => {
    await page.selectOption("#document", "example:date");
    await write(page, "editor", "The capital of France is <b>Rome</b>\\.");
    await page.fill("#prompt", "What is the capital of France?");
    await page.press("#prompt", "Control+Enter");
    await see(page, "#outcome", "Finished");
    await page.reload();
    await see(page, "#tokens", "The capital of France is <b>Rome</b>.");
    await page.locator("#tokens span", { hasText: "is" }).first().click();
    await page.keyboard.press("ArrowRight");
    await see(page, "#token", /wanted" Paris".*Refused: expected/);
    const removed = await page
      .locator("#tokens :focus")
      .evaluate((it) => it.style.getPropertyValue("--removed"));
    assert(Number(removed) > 0.9, removed);
    await shoot(page, "token");
  });

  await t.test("overruled output is marked", async () => {
    await page.selectOption("#document", "example:person");
    await write(
      page,
      "editor",
      '{"type": "object", "properties": {"story": {"type": "string"}}, "required": ["story"]}',
    );
    await page.fill("#prompt", "Write a long story about a fox.");
    await page.fill("#max-tokens", "12");
    await press(page, "Generate");
    await see(page, "#outcome", "Overruled");
    const [all, marked] = [
      await page.locator("#tokens span").count(),
      await page.locator("#tokens .overruled").count(),
    ];
    assert(marked > 0 && marked < all, `${marked} of ${all}`);
    await shoot(page, "overruled");
  });

  await t.test("the answer streams, and Stop frees the model", async () => {
    await page.selectOption("#document", "example:date");
    await write(page, "editor", "([a-z]{1,9} ){1500}");
    await page.fill("#max-tokens", "3900");
    await press(page, "Generate");
    await page.locator("#tokens span").nth(3).waitFor();
    await press(page, "Stop");
    await see(page, "#outcome", "Stopped");
    assert((await page.locator("#tokens span").count()) < 1000);
    await write(page, "editor", "done");
    await press(page, "Generate");
    await see(page, "#outcome", "Finished");
  });
});
