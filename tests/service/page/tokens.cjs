// What a token, or the lack of one, lets the page show.
const assert = require("node:assert/strict");
const { test } = require("./cases.cjs");
const { focused, follow, lacks, press, proofState, shows, visit } = require("./driving.cjs");
const { HOLDS, flags } = require("./service.cjs");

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
      "A named field is missing or has another value.",
    );
    for (const secret of ["Customer paid.", '"paid"', "T-7"]) await lacks(page.locator("main"), secret);
  },
  { token: flags["public-token"], provokes: [403] },
);

test(
  "a token in the address is taken, and leaves the address",
  async (page) => {
    await visit(page, { action: "wrong", token: flags.token });
    assert.equal(await proofState(page), HOLDS);
    assert.deepEqual(await page.evaluate(() => [Object.values(sessionStorage), location.hash]), [
      [flags.token],
      "#action=wrong",
    ]);
  },
  { token: null },
);

test("a new token clears what the last one showed, before anything loads", async (page) => {
  await visit(page);
  await shows(page.locator("main"), '"paid"');
  const asked = new Promise((resolve) => page.route(/v1\/actions/, resolve));
  await page.evaluate((secret) => (location.hash = `token=${secret}`), flags["public-token"]);
  await asked;
  await lacks(page.locator("main"), '"paid"');
});
