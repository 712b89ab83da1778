// Keyboards, contrast and narrow screens.
const assert = require("node:assert/strict");
const { test } = require("./cases.cjs");
const { after, focused, listed, visit } = require("./driving.cjs");
const { HOSTILE_ID, api } = require("./service.cjs");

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
