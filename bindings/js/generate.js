// Writes generated/ from the committed core, and copies the licences in.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";

const CORE = "../../host/attestor/components/core.wasm";

for (const folder of ["generated", "dist"]) rmSync(folder, { recursive: true, force: true });
const options = ["--name", "core", "--instantiation", "sync", "--quiet", "--out-dir", "generated"];
execFileSync("jco", ["transpile", CORE, ...options], { stdio: "inherit" });

// As text, the modules load the same way in Node, in a browser and through any bundler.
const modules = {};
for (const name of readdirSync("generated").filter((it) => it.endsWith(".wasm"))) {
  modules[name] = readFileSync(`generated/${name}`, "base64");
  rmSync(`generated/${name}`);
}
const digest = createHash("sha256").update(readFileSync(CORE)).digest("hex");
writeFileSync("generated/modules.js", `export default ${JSON.stringify(modules)};\n`);
writeFileSync(
  "generated/modules.d.ts",
  "declare const modules: Record<string, string>;\nexport default modules;\n",
);
writeFileSync("generated/digest.js", `export const digest = "${digest}";\n`);
writeFileSync("generated/digest.d.ts", "export const digest: string;\n");

for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../../${name}`, name);
