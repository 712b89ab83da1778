// The page passes only a proof that holds.
const assert = require("node:assert/strict");
const { test } = require("./cases.cjs");
const { alter, alterDeeds, answer, lacks, press, proofState, region, shows, visit } = require("./driving.cjs");
const { HOLDS, api, strangersKey } = require("./service.cjs");

async function assertWithheld(page, state, reason) {
  assert.equal(await proofState(page), state);
  await shows(region(page, "No verdict"), reason);
  for (const text of ["Matches", "Doesn't match", "Proof holds", "Customer paid."])
    await lacks(page.locator("main"), text);
}

async function useKey(page, key) {
  await page.getByLabel("Your own key").fill(key);
  await press(page, "Use this key");
}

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
