// Keyboards, contrast and narrow screens.
const assert = require("node:assert/strict");
const { test } = require("./cases.cjs");
const { after, contrasts, focused, listed, scrollsSideways, tabTo, visit } = require("./driving.cjs");
const { HOSTILE_ID, api } = require("./service.cjs");

const VIEWS = [
  {},
  { last: "custom" },
  { view: "today" },
  { action: "wrong" },
  { action: "late" },
  { action: "silent" },
  { action: HOSTILE_ID },
];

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
      assert.equal(await scrollsSideways(page), false, page.url());
    }
  },
  { context: { viewport: { width: 360, height: 740 } } },
);
