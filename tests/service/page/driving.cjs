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

module.exports = {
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
