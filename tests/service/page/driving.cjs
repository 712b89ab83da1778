// What a person does on the page, and what the cases read off it.
const assert = require("node:assert/strict");
const { base } = require("./service.cjs");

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

const scrollsSideways = (page) =>
  page.evaluate(() => document.documentElement.scrollWidth > document.documentElement.clientWidth);

module.exports = {
  contrasts,
  scrollsSideways,
  tabTo,
  after,
  alter,
  alterDeeds,
  answer,
  choose,
  focused,
  follow,
  lacks,
  listed,
  press,
  proofState,
  region,
  settled,
  shows,
  totals,
  visit,
};
