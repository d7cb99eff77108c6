// The docs page as a reader uses it, from a file and with no network.

import assert from "node:assert/strict";
import { test } from "node:test";

import { arrivesAt, boxNames, docsOf, visit } from "./support.js";

const shop = docsOf({}, "build");

test("a search for a column leads to its model's page", async (t) => {
  const page = await visit(t, shop);
  await page.keyboard.press("/");
  await page.keyboard.type("fct customer_id");
  assert.deepEqual(await page.locator("#results a").allTextContents(), [
    "fct_orderscolumn",
    "fct_visitscolumn",
    "dim_customersSQL",
  ]);
  await page.keyboard.press("Enter");
  await arrivesAt(page, "fct_orders");

  assert.equal(await page.locator("article > .prose strong").textContent(), "latest");
  assert.match(await page.locator(".incremental").innerText(), /Strategy\s+merge\s+Unique key\s+order_id/);
  const column = page.getByRole("row", { name: "The order's number" });
  assert.match(await column.innerText(), /order_id\s+integer/);
  assert.deepEqual((await column.locator('[data-status="pass"]').allTextContents()).sort(), ["not_null", "unique"]);
});

test("a model shows its source and its compiled SQL", async (t) => {
  const page = await visit(t, `${shop}#!/model/model.shop.fct_orders`);
  assert.match(await page.locator("pre").textContent(), /\{\{ ref\('stg_orders'\) \}\}/);
  await page.getByRole("button", { name: "Compiled" }).click();
  assert.match(await page.locator("pre").textContent(), /\."stg_orders"/);
});

test("the lineage runs left to right, and can be focused, narrowed and dragged", async (t) => {
  const page = await visit(t, `${shop}#/lineage`);
  assert.equal((await boxNames(page)).length, 8);
  const box = (name) => page.locator(".box", { hasText: name });
  const [parent, child] = [await box("stg_orders").boundingBox(), await box("fct_orders").boundingBox()];
  assert.ok(parent.x + parent.width < child.x);

  await box("daily_revenue").click();
  await arrivesAt(page, "daily_revenue");
  assert.deepEqual(await boxNames(page), ["daily_revenue", "fct_orders", "raw_orders", "stg_orders"]);
  await page.getByRole("button", { name: "1 step" }).click();
  assert.deepEqual(await boxNames(page), ["daily_revenue", "fct_orders"]);

  const before = await box("fct_orders").boundingBox();
  await page.mouse.move(before.x + 20, before.y + 20);
  await page.mouse.down();
  await page.mouse.move(before.x + 20, before.y + 120, { steps: 4 });
  await page.mouse.up();
  assert.equal(Math.round((await box("fct_orders").boundingBox()).y - before.y), 100);
  assert.match(page.url(), /daily_revenue$/);
});

test("the timeline has a bar for each node that ran, and marks the critical path", async (t) => {
  const page = await visit(
    t,
    `${docsOf({}, "run -s stg_orders", "build -s +fct_orders --indirect-selection empty")}#/run`,
  );
  assert.equal(await page.locator(".bar").count(), 3);
  assert.equal(await page.locator(".bar.critical").count(), 3);
  assert.deepEqual(await page.locator("tbody .node-link").allTextContents(), [
    "raw_orders",
    "stg_orders",
    "fct_orders",
  ]);
});

test("the overview puts a table that has drifted first", async (t) => {
  const drifting = "{{ config(materialized='incremental') }} select 1 as id";
  const page = await visit(t, docsOf({ "models/twice.sql": drifting }, "build", "build", "verify"));
  assert.match(await page.locator("tbody tr").first().innerText(), /^twice.*1 duplicate/s);
  assert.equal(await page.locator('tbody [data-status="fail"]').count(), 1);
  assert.equal(await page.locator('tbody [data-status="pass"]').count(), 3);
});

test("no text of a project becomes script", async (t) => {
  const markup = "</script><img src=x onerror=alert(1)><!--";
  const description = `${markup}\n\n[link](javascript:alert(1)) ![image](https://example.com/a.png)`;
  const config = { tags: [markup], docs: { node_color: "#f00" } };
  const properties = { models: [{ name: "odd", description, config, columns: [{ name: markup, description }] }] };
  const files = {
    "models/<b>/odd.sql": `select 1 as "${markup}" from {{ ref('raw_orders') }}`,
    "models/odd.yml": JSON.stringify(properties),
  };
  const page = await visit(t, `${docsOf(files, "build")}#/node/model.shop.odd`);
  await page.locator("#search").fill("<img");
  assert.equal(await page.locator("#results a").count(), 1);
  assert.equal(await page.locator("img, aside b, a[href^='javascript']").count(), 0);
  for (const place of ["article > .prose", "header", "tbody", "pre"]) {
    assert.ok((await page.locator(place).textContent()).includes(markup), place);
  }
});

test("an address that names nothing says so, and so does a project that has not run", async (t) => {
  const url = docsOf({});
  const page = await visit(t, `${url}#/node/%E0`);
  await arrivesAt(page, "Not found");
  await page.getByRole("link", { name: "Last run" }).click();
  await page.getByText("Nothing has run yet").waitFor();
});

test("2,000 models are drawn a readable part at a time", async (t) => {
  const model = (n) => [
    `models/area_${n % 20}/m_${n}.sql`,
    n === 0 ? "select 1 as id" : `select 1 as id -- {{ ref('m_${n >> 1}') }} {{ ref('m_${n - 1}') }}`,
  ];
  const page = await visit(
    t,
    `${docsOf(Object.fromEntries(Array.from({ length: 2000 }, (_, n) => model(n))))}#/lineage`,
  );
  assert.ok((await boxNames(page)).includes("models/area_7"));
  assert.ok((await page.locator("body *").count()) < 1000);

  await page.locator("#search").fill("m_1234");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "Open the full graph" }).click();
  await page.getByText(/Showing \d+ of 2,000 nodes/).waitFor();
  assert.ok((await boxNames(page)).includes("m_1235"));
});
