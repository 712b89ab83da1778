// Compiled against the installed package, with Node's types and none of a browser's.
import { verifyExport, verifyPackage, type CheckStatus } from "@attestor/core";
import { readCase, readExport, readPackage } from "@attestor/core/node";
import { createReadStream, readFileSync } from "node:fs";

export async function use(key: string | undefined): Promise<CheckStatus[]> {
  await verifyExport({ checkpoint: readFileSync("checkpoint"), deeds: createReadStream("deeds") });
  // @ts-expect-error A path must be read first.
  await verifyExport("export");
  const options = { key, case: await readCase("case"), log: await readExport("export") };
  const { checks } = await verifyPackage(await readPackage("package"), options);
  return checks.map((check) => check.status);
}
