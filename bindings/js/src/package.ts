import { fields, flag, record } from "./arguments.js";
import { pour, readCheckpoint, readKey, readText } from "./content.js";
import { withOwnCore } from "./core.js";
import { InputError } from "./errors.js";
import { MAX_DOCUMENT_BYTES, isCaseFile } from "./limits.js";
import type { Check, Package, PackageOptions, PackageReport } from "./types.js";

/** The core's sentences name the command line's flags. */
function forLibrary({ name, status, detail }: Check): Check {
  return status === "not_made" && /--(bundle|config)\b/.test(detail)
    ? { name, status, detail: `Only \`attestor package verify\` makes this check. ${detail}` }
    : { name, status, detail: detail.replace(/(?<= )--(key|case|log)\b/g, "`$1`") };
}

/** Whoever forges a package can make every other check pass. */
function owingItsSeal(check: Check): Check {
  const isOwed = check.name === "seal" && check.status === "not_made";
  return isOwed ? { ...check, status: "not_judged" } : check;
}

function caseFiles(files: unknown): { name: string; text: string }[] {
  const given = record(files, "the case");
  const names = Object.keys(given).filter(isCaseFile).sort();
  return names.map((name) => ({ name, text: readText(given[name], name) }));
}

/** Lists every check of an evidence package. A check that fails is listed too, and not thrown. */
export async function verifyPackage(
  folder: Package,
  options: PackageOptions = {},
): Promise<PackageReport> {
  const { name, files: givenFiles } = record(folder, "the package");
  if (typeof name !== "string") throw new InputError("the package's name must be a string");
  const files = record(givenFiles, "the package's files");
  const given = fields(options, ["key", "case", "log", "unsigned"], "the options");
  const unsigned = flag(given.unsigned ?? false, "`unsigned`");
  const document = (file: string) => readText(files[file], file, MAX_DOCUMENT_BYTES);
  const documents = {
    design: document("design.json"),
    execution: document("execution.json"),
    coverage: document("coverage.json"),
    manifest: document("manifest.json"),
  };
  const seal = files.seal === undefined ? undefined : readText(files.seal, "seal");
  const key = readKey(given.key);

  return withOwnCore(async ({ packages }) => {
    const verifier = packages.Verifier.open(name, documents, seal, key);
    if (given.case !== undefined) verifier.giveCase(caseFiles(given.case));
    if (given.log !== undefined) {
      const { checkpoint, deeds } = record(given.log, "the log");
      verifier.giveLog(readCheckpoint(checkpoint));
      await pour(deeds, (bytes) => verifier.feedLog(bytes));
    }
    const checks = (verifier.finish() as Check[]).map(forLibrary);
    return { checks: unsigned ? checks : checks.map(owingItsSeal) };
  });
}
