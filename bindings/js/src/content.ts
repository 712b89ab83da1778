// Takes a caller's files as the command line takes them.
import { ToUtf8, concat, encode } from "./encoding.js";
import { InputError, VerificationError } from "./errors.js";
import { CHUNK_BYTES, MAX_SMALL_FILE_BYTES, mostBytesSaved, tooLarge } from "./limits.js";
import type { ByteStream } from "./types.js";

/** Unlike `instanceof`, this holds for an array from another frame or a test runner's sandbox. */
function isBytes(value: unknown): value is Uint8Array {
  return Object.prototype.toString.call(value) === "[object Uint8Array]";
}

function* chunks(bytes: Uint8Array): Generator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}

/** With `\n` for every kind of line end. */
export function readText(content: unknown, what: string, limit = MAX_SMALL_FILE_BYTES): string {
  if (content === undefined) throw new InputError(`${what} is missing`);
  if (typeof content !== "string" && !isBytes(content)) {
    throw new InputError(`${what} must be a string or a Uint8Array`);
  }
  if (content.length > mostBytesSaved(limit)) throw tooLarge(what, limit);
  const toUtf8 = new ToUtf8();
  const saved = typeof content === "string" ? encode(content) : content;
  const parts = Array.from(chunks(saved), (chunk) => toUtf8.push(chunk));
  const bytes = concat([...parts, toUtf8.push(new Uint8Array(), true)]);
  if (bytes.length > limit) throw tooLarge(what, limit);
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    return text.replace(/\r\n?/g, "\n");
  } catch {
    const why = "the text is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8";
    throw new InputError(`${what}: ${why}`);
  }
}

/** An export's own. If that is not even a small text, the export has been altered. */
export function readCheckpoint(content: unknown): string {
  try {
    return readText(content, "the checkpoint");
  } catch (error) {
    const isContent = typeof content === "string" || isBytes(content);
    throw isContent && error instanceof InputError
      ? new VerificationError("altered", error.message)
      : error;
  }
}

export function readKey(content: unknown): string | undefined {
  if (content === undefined) return undefined;
  const key = readText(content, "the key").trim();
  if (key.startsWith("PRIVATE+")) {
    throw new InputError("that is the private key; `attestor key` prints the public one");
  }
  return key;
}

async function* pieces(source: unknown): AsyncGenerator {
  if (typeof source === "string") {
    yield encode(source);
  } else if (isBytes(source)) {
    yield source;
  } else if (Symbol.asyncIterator in Object(source) || Symbol.iterator in Object(source)) {
    yield* source as AsyncIterable<unknown>;
  } else if ("getReader" in Object(source)) {
    const reader = (source as ByteStream).getReader();
    try {
      for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
    } finally {
      await reader.cancel();
    }
  } else {
    throw new InputError("the deeds must be a string, a Uint8Array, or a stream of Uint8Array");
  }
}

/** Hands the deeds to `feed`, as UTF-8, for as long as that returns true. */
export async function pour(deeds: unknown, feed: (bytes: Uint8Array) => boolean): Promise<void> {
  const toUtf8 = new ToUtf8();
  for await (const piece of pieces(deeds)) {
    if (!isBytes(piece)) throw new InputError("each piece of the deeds must be a Uint8Array");
    for (const chunk of chunks(piece)) if (!feed(toUtf8.push(chunk))) return;
  }
  feed(toUtf8.push(new Uint8Array(), true));
}
