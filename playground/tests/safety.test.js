// Who may use the playground, and that text stays text.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { press, see, start, tab, visit, write } from "./support.js";

/**
 * @param {string} url
 * @param {Record<string, string>} headers
 * @param {object} [body]
 */
async function ask(url, headers, body) {
  const sent = request(url, { method: body ? "POST" : "GET", headers }).end(
    body && JSON.stringify(body),
  );
  const [response] = await once(sent, "response");
  return {
    status: response.statusCode,
    headers: response.headers,
    text: (await response.toArray()).join(""),
  };
}

test("only its own page can call it", async (t) => {
  const { url, folder } = await start(t, ["g.gbnf"], {
    "g.gbnf": 'root ::= "private"',
    "other.json": '{"const": "private"}',
  });
  const { origin, port } = new URL(url);
  const own = await ask(`${url}call/file`, { origin }, { version: "" });
  assert.match(own.text, /private/);
  const save = { text: "", version: JSON.parse(own.text).version };
  for (const [address, headers] of /** @type {[string, Record<string, string>][]} */ ([
    [url, { origin: "https://example.com" }],
    [url, { origin: "null" }],
    [url, { origin: "http://127.0.0.1:1" }],
    [url, { host: `rebound.example:${port}` }],
    [`${origin}/`, {}],
    [`${origin}/${"0".repeat(32)}/`, { origin }],
  ])) {
    assert.equal((await ask(address, headers)).status, 403);
    assert.equal((await ask(`${address}call/save`, headers, save)).status, 403);
  }
  assert.equal(readFileSync(join(folder, "g.gbnf"), "utf8"), 'root ::= "private"');
  assert.match((await ask(url, {})).headers["content-security-policy"], /frame-ancestors 'none'/);
  for (const name of ["g.gbnf", "..%2Fg.gbnf"])
    assert.equal((await ask(url + name, {})).status, 404);

  // A grammar that is not the file has no folder to read from.
  const grammar = { kind: "json_schema", text: '{"$ref": "other.json"}' };
  assert.match(
    (await ask(`${url}call/samples`, {}, { grammar, set: "cover" })).text,
    /is not there/,
  );
  assert.equal((await ask(`${url}call/compile`, {}, { grammar: 1 })).status, 400);
});

test("markup in a grammar stays text", async (t) => {
  const markup = "</text><img src=x onerror=alert(1)>&lt;";
  const schema = JSON.stringify({
    title: markup,
    required: [markup],
    properties: { [markup]: { enum: [markup, markup, "\u0001"] } },
  });
  const page = await visit(t, (await start(t, ["s.json"], { "s.json": schema })).url);
  for (const selector of ["#diagrams svg", "figcaption", "#problems"])
    await see(page, selector, markup);
  await tab(page, "Try");
  await write(page, "trial", "{}");
  await see(page, "#verdict", markup);
  await press(page, "Covering set");
  await see(page, "#samples", markup);
  assert.equal(await page.locator("main img[src=x]").count(), 0);
});

test("Ctrl-C ends it while a page is open, and the page says so", async (t) => {
  const { url, command, ended } = await start(t, ["g.regex"], { "g.regex": "a" });
  const page = await visit(t, url);
  await see(page, "#status", "No problems");
  command.kill("SIGINT");
  assert.deepEqual(await ended, [0, null]);
  await see(page, "#banner", "doesn't answer");
});
