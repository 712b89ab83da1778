// Asking, approving, retrying and reading the rows. The cases build on each other, from an empty ledger.
// With ATTESTOR_SCREENSHOTS, pictures go to that folder.
const assert = require("node:assert/strict");
const { execSync, spawnSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { test } = require("./cases.cjs");
const driving = require("./driving.cjs");
const { flags } = require("./service.cjs");

const { after, contrasts, follow, lacks, listed, press, proofState, region, scrollsSideways } = driving;
const { settled, shows, tabTo, visit } = driving;
const PHONE = { viewport: { width: 360, height: 740 } };
const DESK = { viewport: { width: 1280, height: 900 } };

function attestor(status, ...words) {
  const ran = spawnSync(flags.attestor, words, { encoding: "utf8" });
  assert.equal(ran.status, status, ran.stdout + ran.stderr);
  return ran.stdout;
}

const sql = (status, id, text) => attestor(status, "sql", "--target", "db", "--actor", "agent", "--id", id, text);

async function look(page, name) {
  assert.equal(await scrollsSideways(page), false, name);
  assert.deepEqual(
    (await page.evaluate(contrasts)).filter((it) => it.ratio < 4.5),
    [],
  );
  const folder = process.env.ATTESTOR_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}

test("the empty page's sample works, and the list follows by itself", async (page) => {
  await visit(page);
  await look(page, "empty");
  execSync(await page.locator(".command").innerText(), {
    env: { ...process.env, TOKEN: "the-token-of-agent" },
    stdio: "pipe",
  });
  await page.getByRole("row", { name: "add_note" }).waitFor();
});

for (const [device, context, order] of [
  ["desk", DESK, 7],
  ["phone", PHONE, 8],
]) {
  test(
    `at a ${device}, by keyboard: a request comes, its 301st row is read, and the approved retry is undone`,
    async (page) => {
      const update = `UPDATE orders SET total = 5 WHERE id = ${order}`;
      const pressButton = async (name) => {
        await tabTo(page, page.getByRole("button", { name, exact: true }).first());
        await page.keyboard.press("Enter");
        await settled(page);
      };
      await visit(page, { view: "approvals" });
      await shows(page.locator("main"), "Nothing awaits approval");
      sql(5, `asked-${device}`, update);
      const request = page.getByRole("link", { name: `asked-${device}` });
      await request.waitFor();
      await page.getByRole("link", { name: "Approvals 1" }).waitFor();
      await look(page, `${device}-queue`);
      await tabTo(page, request);
      await after(page, () => page.keyboard.press("Enter"));

      const changes = region(page, "Changes");
      await shows(changes, update, "301 rows would be updated", "300 not asked for", "1–20 of 301");
      assert.deepEqual(await changes.locator("tbody tr").first().locator("del, ins").allTextContents(), [
        "paid",
        "=1+1",
      ]);
      await look(page, `${device}-request`);
      await pressButton("Last");
      await shows(changes, "301–301 of 301", `301\t${order}\tpaid\t0 → 5`);
      await lacks(changes.locator("tbody"), "stray");
      await pressButton("Approve once");
      await shows(region(page, "Approval"), "Approved by operator");
      await look(page, `${device}-approved`);

      sql(1, `retried-${device}`, update);
      await visit(page, { action: `asked-${device}` });
      await shows(region(page, "Approval"), "has been used");
      await follow(page, `retried-${device}`);
      await shows(page.locator("main"), "Doesn't match", "approved by operator.", "301 rows updated");
      await lacks(page.locator("main"), "differences");
      await pressButton("Show the undo plan");
      await shows(region(page, "Undo"), "301 rows to set back", "switched off");
      await look(page, `${device}-undo`);
      const [, ...command] = (await region(page, "Undo").locator(".command").innerText()).split(" ");
      attestor(0, ...command);
    },
    { context },
  );
}

test(
  "a token that may only approve sees the rows that would be deleted, downloads them as text, and denies",
  async (page) => {
    sql(0, "tricky", "UPDATE orders SET status = CASE id WHEN 1 THEN '=1+1' WHEN 2 THEN '007' END WHERE id < 4");
    sql(5, "wipe", "DELETE FROM orders");
    await visit(page);
    await follow(page, "wipe");
    await shows(region(page, "Changes"), "301 rows would be deleted");
    const downloading = page.waitForEvent("download");
    await page.getByRole("button", { name: "Download CSV" }).click();
    const lines = readFileSync(await (await downloading).path(), "utf8")
      .trimEnd()
      .split("\r\n");
    const line = (id, status) => `"public.orders","delete","no","${id}",${status},"0"`;
    assert.deepEqual([lines.length, lines[0]], [302, '\ufeff"table","operation","stray","id","status","total"']);
    for (const wanted of [line(1, `"'=1+1"`), line(2, `"'007"`), line(3, "")]) assert(lines.includes(wanted), wanted);
    await page.getByRole("button", { name: "Deny" }).click();
    await page.getByText("Denied by").waitFor();
    assert.match(sql(5, "wipe-again", "DELETE FROM orders"), /denied by approver/);
  },
  { token: "the-token-of-approver", context: { ...DESK, colorScheme: "dark" } },
);

test(
  "the day shows what was stopped, the mismatches, and the line that would close each gap",
  async (page) => {
    await visit(page);
    await look(page, "list");
    await follow(page, "Today");
    await shows(region(page, "Stopped"), "wipe-again", "asked-desk");
    await shows(region(page, "Mismatches"), "retried-phone");
    await shows(region(page, "The commonest gaps"), "does not have the action's target", "[targets.notes]");
    await look(page, "today");
    await follow(page, "4 Stopped");
    assert.deepEqual(await listed(page), ["wipe-again", "wipe", "asked-phone", "asked-desk"]);
  },
  { context: DESK },
);

test(
  "a token without `read` is told so, and can give another",
  async (page) => {
    await visit(page);
    await shows(page.getByRole("alert"), "only these rights: submit");
    await page.getByLabel("Token").fill("the-token-of-auditor");
    await press(page, "Continue");
    assert((await listed(page)).includes("wipe"));
  },
  { token: "the-token-of-agent" },
);

test("a pasted key still proves deeds after honest rotations, and not after a forged one", async (page) => {
  const first = attestor(0, "key");
  attestor(0, "key", "rotate");
  attestor(0, "key", "rotate");
  await visit(page, { action: "tricky" });
  await page.getByLabel("Your own key").fill(first);
  await press(page, "Use this key");
  assert.equal(await proofState(page), "Proof holds under your key");
  await driving.alter(page, "v1/key/rotations", (text) => text.replace(/\\"index\\":(\d+)/, '\\"index\\":1$1'));
  await visit(page, { action: "tricky" });
  assert.equal(await proofState(page), "Proof fails");
});

test(
  "an altered deed gives a warning, and the other rows stay",
  async (page) => {
    const edit = (from, to) =>
      execSync(process.env.PYTHON, {
        input: `import sqlite3\nwith sqlite3.connect(".attestor/ledger.sqlite") as it: it.execute("UPDATE deeds SET leaf = replace(leaf, '${from}', '${to}') WHERE action_id = 'tricky'")`,
      });
    edit("agent", "nobody");
    try {
      await visit(page);
      await shows(page.getByRole("alert"), "The ledger has been altered", "is left out");
      assert.deepEqual([(await listed(page)).includes("wipe"), (await listed(page)).includes("tricky")], [true, false]);
      await look(page, "altered");
      await visit(page, { action: "tricky" });
      await shows(page.getByRole("alert"), "The ledger has been altered");
    } finally {
      edit("nobody", "agent");
    }
  },
  { provokes: [500], context: DESK },
);
