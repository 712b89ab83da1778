// UTF-8 out of UTF-8 or UTF-16, with or without a byte-order mark.

/** Stands in for broken UTF-16, where a replacement character would silently change a value. */
const INVALID = 0xff;
const NOTHING = new Uint8Array();

export function concat(parts: readonly Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function encode(text: string): Uint8Array {
  const encoder = new TextEncoder();
  const runs = text.split(/\p{Surrogate}/u).map((run) => encoder.encode(run));
  return concat(runs.flatMap((run, at) => (at ? [Uint8Array.of(INVALID), run] : [run])));
}

type Encoding = "utf-8" | "utf-16le" | "utf-16be";

/** The encoding, and the length of its mark. */
function detect([first = -1, second = -1, third]: Uint8Array): [Encoding, number] {
  if (first === 0xef && second === 0xbb && third === 0xbf) return ["utf-8", 3];
  if (first === 0xff && second === 0xfe) return ["utf-16le", 2];
  if (first === 0xfe && second === 0xff) return ["utf-16be", 2];
  // Every file that Attestor reads starts with ASCII, so a zero byte gives UTF-16 away.
  if (first > 0 && first < 0x80 && second === 0) return ["utf-16le", 0];
  if (first === 0 && second > 0 && second < 0x80) return ["utf-16be", 0];
  return ["utf-8", 0];
}

export class ToUtf8 {
  #encoding: Encoding | undefined;
  #held: Uint8Array = NOTHING;

  push(piece: Uint8Array, isLast = false): Uint8Array {
    let bytes = concat([this.#held, piece]);
    this.#held = NOTHING;
    if (this.#encoding === undefined) {
      if (bytes.length < 3 && !isLast) {
        this.#held = bytes;
        return NOTHING;
      }
      const [encoding, mark] = detect(bytes);
      this.#encoding = encoding;
      bytes = bytes.subarray(mark);
    }
    return this.#encoding === "utf-8" ? bytes : this.#fromUtf16(bytes, isLast);
  }

  #fromUtf16(bytes: Uint8Array, isLast: boolean): Uint8Array {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    let text = "";
    for (let at = 0; at + 1 < bytes.length; at += 2) {
      text += String.fromCharCode(view.getUint16(at, this.#encoding === "utf-16le"));
    }
    // The first half of a pair waits for the second.
    if (/[\ud800-\udbff]/.test(text.slice(-1))) text = text.slice(0, -1);
    this.#held = bytes.slice(text.length * 2);
    const isCutShort = isLast && this.#held.length > 0;
    return concat([encode(text), isCutShort ? Uint8Array.of(INVALID) : NOTHING]);
  }
}
