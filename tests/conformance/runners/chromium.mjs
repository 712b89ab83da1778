// Prints the installed package's answers in a browser: `chromium.mjs CASES NODE_MODULES CHROMIUM`.
import { once } from "node:events";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const [casesFile, nodeModules, executablePath] = process.argv.slice(2);
const { chromium } = createRequire(import.meta.url)(join(nodeModules, "playwright-core"));
const cases = JSON.parse(readFileSync(casesFile, "utf8")).filter((it) => !it.onDisk);
const pathOf = (specifier) => fileURLToPath(import.meta.resolve(specifier));
const imports = { "@attestor/core": pathOf("@attestor/core"), page: pathOf("./page.mjs") };

/** A file's bytes, or the names of the files below a folder. */
function content(path) {
  if (statSync(path).isFile()) return readFileSync(path);
  const names = readdirSync(path, { recursive: true });
  return JSON.stringify(names.filter((name) => statSync(join(path, name)).isFile()));
}

const server = createServer((request, response) => {
  const path = resolve(decodeURI(request.url));
  if (path === "/") {
    response.setHeader("content-type", "text/html");
    response.end(`<script type="importmap">${JSON.stringify({ imports })}</script>`);
  } else if (path.startsWith(`${dirname(casesFile)}/`)) {
    response.setHeader("content-type", /js$/.test(path) ? "text/javascript" : "text/plain");
    response.end(content(path));
  } else {
    response.writeHead(404).end();
  }
});
await once(server.listen(0, "127.0.0.1"), "listening");

const args = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  // The browser reaches nothing but this server.
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--no-proxy-server",
];
const browser = await chromium.launch({ executablePath, args });
try {
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  const answers = await page.evaluate(async (all) => (await import("page")).answerAll(all), cases);
  console.log(JSON.stringify(answers));
} finally {
  await browser.close();
  server.close();
}
