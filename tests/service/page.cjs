// Drives the web page in Chromium: `page.cjs URL --token TOKEN --public-token TOKEN [--only TEXT]`.
// `--token` has every right, and `--public-token` has only `read`. tests/e2e/service/page.rs prepares the
// service: order 1 is shipped, order 2 is paid, and its only action is `late`, which was amended to VERIFIED.
const assert = require("node:assert/strict");
const { createHash, generateKeyPairSync } = require("node:crypto");
const { parseArgs } = require("node:util");
const { chromium } = require("playwright-core");

const options = { token: { type: "string" }, "public-token": { type: "string" }, only: { type: "string" } };
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
const base = new URL(positionals[0]).href;

const PAGE_SIZE = 50;
const NOTES = 52;
const TOTALS = ["57 in all", "55 Matches", "1 Doesn't match", "1 Can't check"];
const MARKUP = '<img src=x onerror="alert(1)">';
const HOSTILE_ID = `${MARKUP}/?#&%2F \u202egnp.exe${"w".repeat(300)}`;
const EXACT_NUMBER = "12345678901234567890.10";
const HOLDS = "Proof holds under this service's key";

async function api(path, body) {
  const headers = { authorization: `Bearer ${flags.token}`, "content-type": "application/json" };
  const response = await fetch(new URL(path, base), { method: body ? "POST" : "GET", headers, body });
  const text = await response.text();
  assert(response.ok, `${path}: ${text}`);
  return text;
}

async function submitActions() {
  const submit = (action) => api("v1/actions", JSON.stringify(action).replace('"EXACT"', EXACT_NUMBER));
  const note = { verb: "add_note", target: "notes", actor: "scribe", report: { outcome: "success" } };
  const ship = (id) => ({
    ...note,
    verb: "update_order",
    target: "orders",
    actor: "shipper",
    arguments: { id, status: "shipped", total: "EXACT" },
  });
  for (let number = 0; number < NOTES; number++) await submit({ ...note, id: `note-${number}` });
  await submit({
    ...note,
    id: HOSTILE_ID,
    verb: `<b>${"v".repeat(400)}`,
    actor: "\u202etob",
    rationale: `</p><script>alert(1)</script>${"r".repeat(5000)}end`,
    arguments: { [MARKUP]: "a".repeat(900) },
    report: { outcome: "success", source: MARKUP, output: MARKUP },
  });
  await submit({ ...note, id: "silent", report: undefined });
  await submit({ ...ship(1), id: "right" });
  await submit({
    ...ship(2),
    id: "wrong",
    rationale: "Customer paid.",
    authorityBasis: "fulfilment grant",
    proposedAction: "Ship order 2.",
    report: { outcome: "success", source: "orders-mcp 1.2", output: { ticket: "T-7" } },
  });
  await api("v1/attempts?lease=3600", JSON.stringify({ id: "open", verb: "add_note", target: "notes" }));
}

/** A well-formed key under the log's own name, which signed nothing. */
async function strangersKey() {
  const [name] = (await api("v1/key")).split("+");
  const { x } = generateKeyPairSync("ed25519").publicKey.export({ format: "jwk" });
  const key = Buffer.concat([Buffer.of(1), Buffer.from(x, "base64url")]);
  return `${name}+${createHash("sha256").update(`${name}\n`).update(key).digest("hex").slice(0, 8)}+${key.toString("base64")}`;
}

const settled = (page) =>
  page.waitForFunction(() => document.querySelector("h1") && !document.querySelector("[aria-busy]"));

async function visit(page, view = {}, at = base) {
  await page.goto("about:blank");
  await page.goto(`${at}#${new URLSearchParams(view)}`);
  await settled(page);
}

/** Does something that makes the page load a view, and waits for that view. */
async function after(page, act) {
  await page.evaluate(() => {
    window.changed = new Promise((resolve) => addEventListener("hashchange", () => resolve(), { once: true }));
  });
  await act();
  await page.waitForFunction(() => window.changed.then(() => true));
  await settled(page);
}

const press = (page, name) => after(page, () => page.getByRole("button", { name, exact: true }).click());
const follow = (page, name) => after(page, () => page.getByRole("link", { name, exact: true }).first().click());
const choose = (page, label, option) =>
  after(page, () => page.getByLabel(label, { exact: true }).selectOption({ label: option }));
const region = (page, name) => page.getByRole("region", { name, exact: true });
const listed = (page) => page.locator("[data-id]").evaluateAll((links) => links.map((it) => it.dataset.id));
const totals = (page) => page.getByRole("list", { name: "Totals" }).getByRole("link").allInnerTexts();
const focused = (page) =>
  page.evaluate(() => `${document.activeElement.localName} ${document.activeElement.textContent}`.trim());
const proofState = (page) =>
  region(page, "Proof")
    .locator(".badge")
    .evaluate((badge) => badge.lastChild.textContent);

async function shows(locator, ...texts) {
  const shown = await locator.innerText();
  for (const text of texts) assert(shown.includes(text), `${JSON.stringify(text)} is not in: ${shown}`);
}

async function lacks(locator, text) {
  assert(!(await locator.innerText()).includes(text), `${JSON.stringify(text)} is shown`);
}

async function assertWithheld(page, state, reason) {
  assert.equal(await proofState(page), state);
  await shows(region(page, "No verdict"), reason);
  for (const text of ["Matches", "Doesn't match", "Proof holds", "Customer paid."])
    await lacks(page.locator("main"), text);
}

/** Alters the service's real answer on its way to the page. */
const alter = (page, path, change) =>
  page.route(new URL(path, base).href, async (route) => {
    const response = await route.fetch();
    const text = await response.text();
    const body = await change(text);
    assert.notEqual(body, text, "nothing was altered");
    await route.fulfill({ response, body });
  });

const alterDeeds = (page, path, change) =>
  alter(page, path, (text) => JSON.stringify({ ...JSON.parse(text), deeds: change(JSON.parse(text).deeds) }));

const answer = (page, path, reply) => page.route(new URL(path, base).href, (route) => route.fulfill(reply));

async function useKey(page, key) {
  await page.getByLabel("Your own key").fill(key);
  await press(page, "Use this key");
}

async function tabTo(page, wanted) {
  for (let presses = 0; presses < 40; presses++) {
    await page.keyboard.press("Tab");
    const outline = await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle);
    assert.notEqual(outline, "none", `the focus on ${await focused(page)} cannot be seen`);
    if (await wanted.evaluate((it) => it === document.activeElement)) return;
  }
  assert.fail(`Tab does not reach ${wanted}`);
}

/** Runs in the page: the WCAG contrast of each text that can be seen. */
function contrasts() {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const luminance = (colour) =>
    [0.2126, 0.7152, 0.0722].reduce((sum, weight, at) => sum + weight * linear(channels(colour)[at] / 255), 0);
  const behind = (it) =>
    channels(getComputedStyle(it).backgroundColor)[3] === 0
      ? behind(it.parentElement)
      : getComputedStyle(it).backgroundColor;
  return [...document.body.querySelectorAll("*")]
    .filter(
      (it) =>
        it.checkVisibility() && [...it.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim()),
    )
    .map((it) => {
      const [ink, ground] = [getComputedStyle(it).color, behind(it)].map(luminance);
      return { text: it.textContent, ground, ratio: (Math.max(ink, ground) + 0.05) / (Math.min(ink, ground) + 0.05) };
    });
}

const VIEWS = [
  {},
  { last: "custom" },
  { action: "wrong" },
  { action: "late" },
  { action: "silent" },
  { action: HOSTILE_ID },
];

const tests = [];
/** `setup` may give the `token`, the HTTP statuses that the test `provokes`, and options for the browser's context. */
const test = (name, run, setup = {}) => tests.push({ name, run, ...setup });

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
  assert.deepEqual([await listed(page), (await totals(page))[0]], [["silent"], "1 in all"]);
});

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

test("the proof holds under the service's key, and under a key that is pasted and remembered", async (page) => {
  await visit(page, { action: "right" });
  assert.equal(await proofState(page), HOLDS);
  await shows(region(page, "Proof"), "The key came from this same service", "hashes to the digest");
  await useKey(page, await api("v1/key"));
  await answer(page, "v1/key", { status: 500 });
  await visit(page, { action: "right" });
  assert.equal(await proofState(page), "Proof holds under your key");
  await lacks(region(page, "Proof"), "came from this same service");
});

test("a pasted key that did not sign, or is no key, gives no pass", async (page) => {
  await visit(page, { action: "wrong" });
  await useKey(page, await strangersKey());
  await assertWithheld(page, "Proof fails", "was rejected");
  await useKey(page, "not a key");
  await assertWithheld(page, "Proof not checked", "The key cannot be read");
  await press(page, "Forget my key");
  assert.equal(await proofState(page), HOLDS);
});

const alterEach = (path, member, from, to) => (page) =>
  alterDeeds(page, path, (deeds) => deeds.map((it) => ({ ...it, [member]: it[member].replace(from, to) })));

for (const [what, action, tamper, reason] of [
  [
    "the leaf is altered",
    "wrong",
    alterEach("v1/actions/wrong", "leaf", "MISMATCH", "VERIFIED"),
    "not the one that was signed",
  ],
  [
    "an earlier leaf is altered",
    "late",
    alterEach("v1/actions/late", "leaf", "UNVERIFIABLE", "VERIFIED"),
    "not the one that was signed",
  ],
  ["the leaf is no deed", "wrong", alterEach("v1/actions/wrong", "leaf", "{", '{"verdict":"VERIFIED",'), "not a deed"],
  [
    "the evidence is altered",
    "wrong",
    alterEach("v1/actions/wrong/evidence", "evidence", "T-7", "T-8"),
    "does not hash",
  ],
  ["the key is another", "wrong", (page) => alter(page, "v1/key", strangersKey), "was rejected"],
  [
    "the checkpoint is altered",
    "wrong",
    (page) => alter(page, "v1/proofs/inclusion/*", (text) => text.replace(/\n(\d+)\n/, "\n1$1\n")),
    "was rejected",
  ],
  [
    "the deed is another action's",
    "wrong",
    (page) => alter(page, "v1/actions/wrong", () => api("v1/actions/right")),
    "another action",
  ],
  [
    "the deeds are reordered",
    "late",
    (page) => alterDeeds(page, "v1/actions/late", (deeds) => deeds.toReversed()),
    "in order",
  ],
  [
    "the first deed is left out",
    "late",
    (page) => alterDeeds(page, "v1/actions/late", (deeds) => deeds.slice(1)),
    "in order",
  ],
]) {
  test(`the proof fails when ${what}`, async (page) => {
    await tamper(page);
    await visit(page, { action });
    await assertWithheld(page, "Proof fails", reason);
  });
}

test("what the service says beside the leaf and the evidence is not shown", async (page) => {
  const lie = {
    verdict: "VERIFIED",
    effect: "VERIFIED_EFFECT",
    summary: "Untrue.",
    caveat: "Untrue.",
    verb: "Untrue.",
    diff: [],
  };
  for (const path of ["v1/actions/wrong", "v1/actions/wrong/evidence"])
    await alterDeeds(page, path, (deeds) => deeds.map((it) => ({ ...it, ...lie })));
  await visit(page, { action: "wrong" });
  await shows(page.locator("main"), "Checked · Doesn't match", "Failed effect", "Diff");
  await lacks(page.locator("main"), "Untrue.");
});

for (const path of ["core.wasm", "v1/key", "v1/proofs/inclusion/*"]) {
  test(
    `without ${path} there is no pass`,
    async (page) => {
      await answer(page, path, { status: 500 });
      await visit(page, { action: "wrong" });
      await assertWithheld(page, "Proof not checked", "500");
    },
    { provokes: [500] },
  );
}

test("a browser that cannot hash says that the evidence was not checked", async (page) => {
  await page.addInitScript(() => delete Crypto.prototype.subtle);
  await visit(page, { action: "wrong" });
  assert.equal(await proofState(page), "Evidence not checked");
  await shows(page.locator("main"), "only over HTTPS", "rests on the service's word", "Customer paid.");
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

test("a keyboard is enough, and the focus follows the view", async (page) => {
  const enter = () => after(page, () => page.keyboard.press("Enter"));
  await visit(page);
  await tabTo(page, page.getByLabel("Target"));
  await page.keyboard.type("orders");
  await enter();
  assert.deepEqual([await listed(page), await focused(page)], [["wrong", "right", "late"], "input"]);
  await tabTo(page, page.getByRole("link", { name: "right" }));
  await enter();
  assert.equal(await focused(page), "h1 right");
  await page.keyboard.press("Shift+Tab");
  await enter();
  assert.deepEqual([await listed(page), await focused(page)], [["wrong", "right", "late"], "a right"]);
  await page.keyboard.press("Tab");
  await enter();
  await tabTo(page, page.getByLabel("Your own key"));
  await page.keyboard.insertText((await api("v1/key")).trim());
  await enter();
  assert.deepEqual(
    [await focused(page), await page.getByRole("status").textContent()],
    ["h1 late", "Proof holds under your key."],
  );
});

for (const colorScheme of ["light", "dark"]) {
  test(
    `all text has a contrast of 4.5 in ${colorScheme} mode`,
    async (page) => {
      for (const view of VIEWS) {
        await visit(page, view);
        const texts = await page.evaluate(contrasts);
        assert(texts.length > 30);
        assert.deepEqual(
          texts.filter((it) => it.ratio < 4.5 || it.ground < 0.2 !== (colorScheme === "dark")),
          [],
        );
      }
    },
    { context: { colorScheme } },
  );
}

test(
  "nothing scrolls sideways at 360 px",
  async (page) => {
    for (const view of VIEWS) {
      await visit(page, view);
      for (const summary of await page.locator("summary").all()) await summary.click();
      assert.equal(
        await page.evaluate(() => document.documentElement.scrollWidth > document.documentElement.clientWidth),
        false,
        page.url(),
      );
    }
  },
  { context: { viewport: { width: 360, height: 740 } } },
);

test(
  "a token is asked for, kept for the tab alone, and forgotten",
  async (page) => {
    const stored = () =>
      page.evaluate(() => [Object.values(sessionStorage), localStorage.length, document.cookie, location.hash]);
    await visit(page, { action: "wrong" });
    assert.equal(await focused(page), "input");
    await page.getByLabel("Token").fill("a-wrong-token");
    await press(page, "Continue");
    await shows(page.getByRole("alert"), "did not accept that token");
    await page.getByLabel("Token").fill(flags.token);
    await press(page, "Continue");
    assert.equal(await proofState(page), HOLDS);
    assert.deepEqual(await stored(), [[flags.token], 0, "", "#action=wrong"]);
    await page.getByRole("button", { name: "Forget token" }).click();
    await page.getByText("This service needs a token").waitFor();
    assert.deepEqual(await stored(), [[], 0, "", "#action=wrong"]);
  },
  { token: null, provokes: [401] },
);

test(
  "a token without the right `evidence` gets the public deed and a note",
  async (page) => {
    await visit(page);
    await lacks(page.getByRole("row", { name: "wrong" }), '"paid"');
    await follow(page, "wrong");
    assert.equal(await proofState(page), "Evidence not checked");
    await shows(
      page.locator("main"),
      "do not have the right “evidence”",
      "Only the public deed is shown",
      "Doesn't match",
      "value_mismatch",
    );
    for (const secret of ["Customer paid.", '"paid"', "T-7"]) await lacks(page.locator("main"), secret);
  },
  { token: flags["public-token"], provokes: [403] },
);

async function runTest(browser, { run, token = flags.token, provokes = [], context: contextOptions }) {
  const context = await browser.newContext(contextOptions);
  try {
    const page = await context.newPage();
    const troubles = [];
    const isProvoked = (message) =>
      provokes.some((status) => message.text().includes(`responded with a status of ${status}`));
    page.on(
      "console",
      (message) => message.type() === "error" && !isProvoked(message) && troubles.push(message.text()),
    );
    page.on("pageerror", (error) => troubles.push(error.stack));
    page.on("request", (request) => request.url().startsWith(base) || troubles.push(`asked for ${request.url()}`));
    if (token)
      await page.addInitScript((secret) => location.host && sessionStorage.setItem("attestor.token", secret), token);
    await run(page).catch((error) => troubles.push(error.stack));
    return troubles;
  } finally {
    await context.close();
  }
}

async function main() {
  const chosen = tests.filter(({ name }) => name.includes(flags.only ?? ""));
  assert(chosen.length > 0, "no test has that name");
  await submitActions();
  const browser = await chromium.launch({
    executablePath: process.env.ATTESTOR_TEST_CHROMIUM,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
  try {
    for (const it of chosen) {
      const troubles = await runTest(browser, it);
      console.log([`${troubles.length > 0 ? "FAILED" : "ok"}: ${it.name}`, ...troubles].join("\n"));
      if (troubles.length > 0) process.exitCode = 1;
    }
  } finally {
    await browser.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
