// Reads folders into what the main entry point takes.
import { basename } from "node:path";
import { InputError } from "./errors.js";
import { Folder } from "./folder.js";
import {
  CASE_FOLDERS,
  DOCUMENTS,
  MAX_DOCUMENT_BYTES,
  MAX_SMALL_FILE_BYTES,
  isCaseFile,
  mostBytesSaved,
} from "./limits.js";
import type { Export, Files, Package } from "./types.js";

/** Reads the checkpoint now, and streams the deeds each time that they are verified. */
export async function readExport(path: string | URL): Promise<Export> {
  const folder = await Folder.open(path);
  return {
    checkpoint: await folder.head("checkpoint", mostBytesSaved(MAX_SMALL_FILE_BYTES)),
    deeds: { [Symbol.asyncIterator]: () => folder.stream("deeds.jsonl") },
  };
}

export async function readPackage(path: string | URL): Promise<Package> {
  const folder = await Folder.open(path);
  const names = await folder.list();
  if (!DOCUMENTS.some((name) => names.includes(name))) {
    throw new InputError(
      `${folder.path} is not a package: that is a folder named by its snapshot id, with a manifest.json`,
    );
  }
  const files: Record<string, Uint8Array> = {};
  for (const name of DOCUMENTS) files[name] = await folder.read(name, MAX_DOCUMENT_BYTES);
  if (names.includes("seal")) files.seal = await folder.read("seal", MAX_SMALL_FILE_BYTES);
  return { name: basename(folder.path), files };
}

export async function readCase(path: string | URL): Promise<Files> {
  const folder = await Folder.open(path);
  const files: Record<string, Uint8Array> = {};
  for (const below of (await folder.list()).filter((name) => CASE_FOLDERS.includes(name))) {
    const names = (await folder.list(below)).map((name) => `${below}/${name}`);
    for (const name of names.filter(isCaseFile)) {
      files[name] = await folder.read(name, MAX_SMALL_FILE_BYTES);
    }
  }
  return files;
}
