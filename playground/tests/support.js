// Starts the command and a browser for one test.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { chromium } from "playwright-core";

/** @typedef {import("node:test").TestContext} TestContext */
/** @typedef {import("playwright-core").Page} Page */

/** @param {string} name */
export function setting(name) {
  const value = process.env[name];
  assert(value, `set ${name}, or run scripts/checks/playground`);
  return value;
}

const browser = await chromium.launch({ executablePath: setting("TOKENMASK_BROWSER") });
after(() => browser.close());

/**
 * Runs the playground in a new folder that has these files.
 * @param {TestContext} test
 * @param {string[]} args
 * @param {Record<string, string | Buffer>} [files]
 */
export async function start(test, args, files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "playground-"));
  for (const [name, contents] of Object.entries(files)) writeFileSync(join(folder, name), contents);
  const all = ["playground", "--no-open", "--port", "0", ...args];
  const command = spawn(setting("TOKENMASK_BIN"), all, { cwd: folder });
  const ended = once(command, "exit");
  test.after(async () => {
    command.kill("SIGKILL");
    await ended;
    rmSync(folder, { recursive: true });
  });
  const [url] = await once(createInterface(command.stderr), "line");
  assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
  /** @param {string[]} args */
  const run = (...args) =>
    execFileSync(setting("TOKENMASK_BIN"), args, { cwd: folder, encoding: "utf8" });
  return { url: String(url), folder, command, ended, run };
}

/**
 * Opens a page. The test fails if a script throws, or asks for anything from another origin.
 * @param {TestContext} test
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function visit(test, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 760 }, ...options });
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on(
    "request",
    (it) =>
      new URL(it.url()).origin === new URL(url).origin ||
      it.url().startsWith("data:") ||
      faults.push(it.url()),
  );
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  page.setDefaultTimeout(120_000);
  await page.goto(url);
  return page;
}

/**
 * Waits until an element has a text.
 * @param {Page} page
 * @param {string} selector
 * @param {string | RegExp} hasText
 */
export function see(page, selector, hasText) {
  return page.locator(selector, { hasText }).first().waitFor();
}

/**
 * Types over all of an editor's text.
 * @param {Page} page
 * @param {"editor" | "trial"} editor
 * @param {string} text
 */
export async function write(page, editor, text) {
  await page.locator(`#${editor} .cm-content`).focus();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
}

/**
 * @param {Page} page
 * @param {string} name
 */
export function tab(page, name) {
  return page.getByRole("tab", { name }).click();
}

/**
 * @param {Page} page
 * @param {string} name
 */
export function press(page, name) {
  return page.getByRole("button", { name, exact: true }).first().click();
}

/**
 * Saves a screenshot, if `TOKENMASK_SCREENSHOTS` names a folder.
 * @param {Page} page
 * @param {string} name
 */
export async function shoot(page, name) {
  const folder = process.env.TOKENMASK_SCREENSHOTS;
  if (folder)
    await page.screenshot({
      path: join(folder, `${name}.png`),
      fullPage: true,
      animations: "disabled",
    });
}
