// UTF-8 out of UTF-8, or of the encoding that a byte-order mark names.

/** Stands in for half a surrogate pair in a string, so that it is refused. */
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

const MARKS: Record<string, string> = { "255,254": "utf-16le", "254,255": "utf-16be" };

/** Bytes that are not UTF-8 pass through, so that the text that holds them can be refused. */
export class ToUtf8 {
  #start: Uint8Array | undefined = NOTHING;
  #utf16: InstanceType<typeof TextDecoder> | undefined;

  push(piece: Uint8Array, isLast = false): Uint8Array {
    let bytes = piece;
    if (this.#start) {
      bytes = this.#start = concat([this.#start, piece]);
      if (bytes.length < 3 && !isLast) return NOTHING;
      this.#start = undefined;
      const label = MARKS[bytes.subarray(0, 2).join()];
      if (label) this.#utf16 = new TextDecoder(label);
      if (bytes.subarray(0, 3).join() === "239,187,191") bytes = bytes.subarray(3);
    }
    return this.#utf16 ? encode(this.#utf16.decode(bytes, { stream: !isLast })) : bytes;
  }
}
