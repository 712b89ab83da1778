// One action's view.
const assert = require("node:assert/strict");
const { test } = require("./cases.cjs");
const { alterDeeds, follow, lacks, proofState, region, shows, visit } = require("./driving.cjs");
const { EXACT_NUMBER, HOLDS, HOSTILE_ID, MARKUP } = require("./service.cjs");

test("an action shows what was declared, reported and observed", async (page) => {
  await visit(page, { action: "wrong" });
  await shows(
    region(page, "Verdict"),
    "Checked · Doesn't match",
    'not "shipped"',
    "Failed effect",
    "does not rule out a partial effect",
    "Next",
  );
  await shows(
    region(page, "Declared"),
    "update_order",
    "shipper",
    "Token\noperator",
    EXACT_NUMBER,
    "Customer paid.",
    "fulfilment grant",
    "Ship order 2.",
    "never moves a verdict",
  );
  await shows(region(page, "Reported"), "success", "orders-mcp 1.2", '"ticket": "T-7"');
  await shows(region(page, "Observed"), "L1 violation", "value_mismatch", '"paid"');
  assert.deepEqual(await region(page, "Diff").getByRole("cell").allTextContents(), ["status", '"shipped"', '"paid"']);
  await visit(page, { action: "silent" });
  await shows(region(page, "Reported"), "There is no report");
});

test("amendments are in order, and an earlier deed says that it was amended", async (page) => {
  await visit(page, { action: "late" });
  const [first, second, ...more] = await region(page, "Deeds").getByRole("listitem").allTextContents();
  assert.match(first, /Deed 0.*Can't check.*First deed/);
  assert.match(second, /Deed 1.*Matches.*Amends deed 0/);
  assert.deepEqual([more, await proofState(page)], [[], HOLDS]);
  await shows(region(page, "Verdict"), "Checked · Matches");
  await follow(page, "Deed 0");
  await shows(page.locator("main"), "Deed 0 was amended", "Checked · Can't check");
});

test("observed counts keep every digit, and a long diff unfolds", async (page) => {
  // Only Postgres gives these, so they are put into evidence that the page is kept from hashing.
  const observed =
    '{"changes":[{"table":"public.orders","inserted":0,"updated":9007199254740993,"deleted":2,"truncated":true,"dropped":false}],"notifications":[["mail",3]]}';
  const changed = JSON.stringify({ subject: "id=7", field: "status", before: "1.10", expected: null, observed: "2" });
  const enrich = (evidence) =>
    evidence.replace(
      /"differences":\[\],"observed":null/,
      `"differences":[${Array(12).fill(changed)}],"observed":${observed}`,
    );
  await page.addInitScript(() => delete Crypto.prototype.subtle);
  await alterDeeds(page, "v1/actions/right/evidence", (deeds) =>
    deeds.map((it) => ({ ...it, evidence: enrich(it.evidence) })),
  );
  await visit(page, { action: "right" });
  await shows(region(page, "Observed"), "public.orders (truncated)\t0\t9007199254740993\t2", "mail\t3");
  await page.getByRole("button", { name: "Show all 12 differences" }).click();
  assert.deepEqual(
    await region(page, "Diff").getByRole("cell").allTextContents(),
    Array(12).fill(["id=7 status", "1.10", "2"]).flat(),
  );
});

test("pruned evidence leaves the public deed and a note", async (page) => {
  await alterDeeds(page, "v1/actions/wrong/evidence", (deeds) => deeds.map((it) => ({ ...it, evidence: null })));
  await visit(page, { action: "wrong" });
  assert.equal(await proofState(page), "Evidence not checked");
  await shows(page.locator("main"), "was pruned", "Only the public deed is shown", "Doesn't match", "value_mismatch");
  await lacks(page.locator("main"), '"paid"');
});

test("markup and bidirectional overrides show as text", async (page) => {
  for (const view of [{}, { action: HOSTILE_ID }]) {
    await visit(page, view);
    await shows(page.locator("main"), MARKUP, "\\u202egnp.exe", "\\u202etob", "<b>vvv");
    assert.equal(await page.locator("main :is(img, script), td b, dd b").count(), 0);
    assert(!`${await page.title()}${await page.locator("body").textContent()}`.includes("\u202e"));
  }
  await shows(region(page, "Declared"), "</p><script>alert(1)</script>");
  await lacks(region(page, "Declared"), "rrrend");
  await page.getByRole("button", { name: "Show all 5,032 characters" }).click();
  await shows(region(page, "Declared"), "rrrend");
});
