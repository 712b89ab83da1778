// Prints the installed package's answers: `node.mjs CASES`.
import * as core from "@attestor/core";
import { readCase, readExport, readPackage } from "@attestor/core/node";
import { readFile } from "node:fs/promises";
import { answer } from "./answer.mjs";

const read = { file: readFile, export: readExport, package: readPackage, case: readCase };
const answers = {};
for (const given of JSON.parse(await readFile(process.argv[2], "utf8"))) {
  answers[given.name] = await answer(core, read, given);
}
console.log(JSON.stringify(answers));
