// The list of actions, its filters and its chart.
const assert = require("node:assert/strict");
const { test } = require("./cases.cjs");
const {
  after,
  answer,
  choose,
  follow,
  listed,
  press,
  region,
  settled,
  shows,
  totals,
  visit,
} = require("./driving.cjs");
const { HOLDS, HOSTILE_ID, PAGE_SIZE, TOTALS, base } = require("./service.cjs");

test("the list is newest first, and pages both ways", async (page) => {
  await visit(page);
  const first = await listed(page);
  assert.deepEqual([first.length, ...first.slice(0, 3)], [PAGE_SIZE, "wrong", "right", "silent"]);
  await shows(
    page.getByRole("row", { name: "wrong" }),
    "Doesn't match",
    "update_order",
    "shipper",
    "Checked (L1)",
    "Failed effect",
    '"paid"',
  );
  await follow(page, "Older");
  const second = ["note-5", "note-4", "note-3", "note-2", "note-1", "note-0", "late"];
  assert.deepEqual(await listed(page), second);
  assert.equal(await page.getByRole("link", { name: "Older" }).count(), 0);
  await follow(page, "Newer");
  assert.deepEqual(await listed(page), first);
  await after(page, () => page.goBack());
  assert.deepEqual(await listed(page), second);
});

test("each filter narrows the list, and lives in the URL", async (page) => {
  await visit(page);
  await choose(page, "Verdict", "Doesn't match");
  assert.deepEqual([await listed(page), new URL(page.url()).hash], [["wrong"], "#verdict=MISMATCH"]);
  await follow(page, "Clear");
  await choose(page, "Level", "Checked (L1)");
  assert.deepEqual(await listed(page), ["wrong", "right", "late"]);
  for (const [label, value, ids] of [
    ["Target", "orders", ["wrong", "right", "late"]],
    ["Verb", "update_order", ["wrong", "right", "late"]],
    ["Actor", "shipper", ["wrong", "right"]],
  ]) {
    await follow(page, "Clear");
    await page.getByLabel(label, { exact: true }).fill(value);
    await press(page, "Apply");
    assert.deepEqual(await listed(page), ids);
  }
  await page.reload();
  await settled(page);
  assert.deepEqual([await listed(page), await page.getByLabel("Actor").inputValue()], [["wrong", "right"], "shipper"]);
});

test(
  "a time range narrows the list, in UTC",
  async (page) => {
    await visit(page, { actor: "shipper" });
    await choose(page, "Time", "Last hour");
    assert.deepEqual(await listed(page), ["wrong", "right"]);
    await choose(page, "Time", "Between…");
    await page.getByLabel("Before (UTC)").fill("2020-01-02T03:04");
    await press(page, "Apply");
    assert.equal(new URLSearchParams(new URL(page.url()).hash.slice(1)).get("until"), "2020-01-02T03:04:00.000Z");
    await shows(region(page, "List of actions"), "No action fits these filters");
  },
  { context: { timezoneId: "Asia/Tokyo" } },
);

test("the chart's totals are the ledger's, and follow the filters", async (page) => {
  await visit(page);
  assert.deepEqual(await totals(page), TOTALS);
  assert.equal(
    await page.getByRole("img", { name: /57 actions.*Matches: 55, Doesn't match: 1, Can't check: 1/ }).count(),
    1,
  );
  const patterns = await page
    .locator(".totals .swatch")
    .evaluateAll((all) => all.map((it) => getComputedStyle(it).backgroundImage.split("(")[0]));
  assert.equal(new Set(patterns).size, 3);
  await follow(page, "1 Can't check");
  assert.deepEqual([await listed(page), await totals(page)], [["silent"], TOTALS]);
});

test("filters offer the known values, and forgive spaces", async (page) => {
  await visit(page);
  const offered = (label) =>
    page.getByLabel(label, { exact: true }).evaluate((it) => [...it.list.options].map((option) => option.value));
  assert.deepEqual(await offered("Target"), ["notes", "orders"]);
  assert((await offered("Reason code")).includes("value_mismatch"));
  await page.getByLabel("Actor").fill(" shipper ");
  await press(page, "Apply");
  assert.deepEqual(await listed(page), ["wrong", "right"]);
});

test(
  "today begins at the reader's midnight",
  async (page) => {
    await visit(page);
    const asked = page.waitForRequest(/v1\/actions\?.*since/);
    await choose(page, "Time", "Today");
    assert.match(new URL((await asked).url()).searchParams.get("since"), /T15:00:00.000Z$/);
  },
  { context: { timezoneId: "Asia/Tokyo" } },
);

test("open attempts are listed", async (page) => {
  await visit(page);
  await page.getByText("1 open attempt").click();
  await shows(region(page, "Open attempts"), "open\tadd_note\tnotes");
});

test(
  "a whole row opens on a phone",
  async (page) => {
    await visit(page);
    const { x, y, width, height } = await page.getByRole("row", { name: "wrong" }).evaluate((row) => {
      row.scrollIntoView();
      return row.getBoundingClientRect().toJSON();
    });
    await after(page, () => page.mouse.click(x + width - 8, y + height - 8));
    assert.equal(await page.locator("h1").textContent(), "wrong");
  },
  { context: { viewport: { width: 360, height: 740 } } },
);

test("periods with no action take their room", async (page) => {
  const period = (hour, VERIFIED) => ({
    start: `2020-01-01T${hour}:00:00.000Z`,
    VERIFIED,
    MISMATCH: 0,
    UNVERIFIABLE: 0,
  });
  await answer(page, "v1/timeline*", { json: { periods: [period("01", 4), period("06", 2)] } });
  await visit(page, { since: "2020-01-01T00:00:00Z", until: "2020-01-01T08:00:00Z" });
  const heights = await page
    .locator(".plot a")
    .evaluateAll((bars) => bars.map((it) => it.firstChild?.style.height ?? ""));
  assert.deepEqual(heights, ["", "100%", "", "", "", "", "50%", ""]);
  await page.getByText("Show as a table").click();
  await shows(
    page.getByRole("table", { name: "Verdicts per hour" }),
    "2020-01-01 01:00\t4\t0\t0",
    "2020-01-01 06:00\t2\t0\t0",
  );
});

test(
  "loading, failure and an empty ledger each say so, and Refresh recovers",
  async (page) => {
    const asked = new Promise((resolve) => page.route(`${base}v1/actions?*`, resolve, { times: 1 }));
    await page.goto(base);
    await page.getByText("Loading the actions…").waitFor();
    await (await asked).fulfill({ status: 503, json: { detail: "The ledger is busy." } });
    await shows(page.getByRole("alert"), "Could not load the actions", "The ledger is busy.");
    await press(page, "Refresh");
    assert.equal((await listed(page)).length, PAGE_SIZE);
    await answer(page, "v1/actions?*", { json: { actions: [], next: null } });
    await press(page, "Refresh");
    await shows(region(page, "List of actions"), "No actions yet");
  },
  { provokes: [503] },
);

test(
  "an action opens by its id, or says why it has no deed",
  async (page) => {
    await visit(page);
    for (const [id, text] of [
      [HOSTILE_ID, HOLDS],
      ["absent", "No action has this id"],
      ["open", "still open"],
      ["..", "cannot ask for this id"],
    ]) {
      await page.getByLabel("Action id").fill(id);
      await press(page, "Open");
      await shows(page.locator("main"), text);
    }
  },
  { provokes: [404] },
);
