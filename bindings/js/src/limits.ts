// The command line's limits, and the files that it reads.
import { InputError } from "./errors.js";

export const CHUNK_BYTES = 256 << 10;
export const MAX_SMALL_FILE_BYTES = 1 << 20;
export const MAX_DOCUMENT_BYTES = 192 << 20;

export const DOCUMENTS = ["design.json", "execution.json", "coverage.json", "manifest.json"];
export const CASE_FOLDERS = ["reviews", "waivers"];

/** Editors and file managers leave files of their own. */
export function isCaseFile(path: string): boolean {
  return /^(reviews|waivers)\/[^./][^/]*\.json$/.test(path);
}

export function tooLarge(what: string, limit: number): InputError {
  return new InputError(`${what}: the file is larger than the limit of ${String(limit >> 10)} KiB`);
}

/** UTF-16 takes up to twice the room. */
export function mostBytesSaved(limit: number): number {
  return 2 * limit + 2;
}
