// Drives the web page in Chromium: `run.cjs URL --token TOKEN --public-token TOKEN [--only TEXT]`.
// `--token` has every right, and `--public-token` has only `read`. tests/e2e/service/page.rs prepares the
// service: order 1 is shipped, order 2 is paid, and its only action is `late`, which was amended to VERIFIED.
// With `--attestor PROGRAM` it runs the cases for the person on call, which tests/e2e/postgres/guard/page.rs prepares.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");
const { tests } = require("./cases.cjs");
const { base, flags, submitActions } = require("./service.cjs");

for (const name of flags.attestor ? ["on-call"] : ["list", "action", "proof", "access", "tokens"])
  require(`./${name}.cjs`);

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
  if (!flags.attestor) await submitActions();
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
