// A folder that may be a stranger's: nothing in it leads outside, or blocks its reader.
import { type FileHandle, lstat, open, readdir, readlink, realpath, stat } from "node:fs/promises";
import { constants } from "node:fs";
import { isAbsolute, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { concat } from "./encoding.js";
import { InputError } from "./errors.js";
import { CHUNK_BYTES, mostBytesSaved, tooLarge } from "./limits.js";

const MAX_LINKS = 40;

async function naming<T>(path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof InputError || !(cause instanceof Object && "message" in cause)) throw cause;
    throw new InputError(`${path}: ${String(cause.message)}`, { cause });
  }
}

export class Folder {
  private constructor(readonly path: string) {}

  static open(path: string | URL): Promise<Folder> {
    return naming(String(path), async () => {
      const real = await realpath(path instanceof URL ? fileURLToPath(path) : path);
      if (!(await stat(real)).isDirectory()) throw new Error("it is not a folder");
      return new Folder(real);
    });
  }

  /** The names in the folder `below`. */
  list(below = "."): Promise<string[]> {
    return naming(join(this.path, below), async () => readdir(await this.#resolve(below)));
  }

  read(name: string, limit: number): Promise<Uint8Array> {
    return naming(join(this.path, name), async () => {
      const file = await this.#open(name);
      try {
        const { size } = await file.stat();
        if (size > mostBytesSaved(limit)) throw tooLarge(join(this.path, name), limit);
        return await file.readFile();
      } finally {
        await file.close();
      }
    });
  }

  /** The file, or a start of it that is longer than `length`. */
  async head(name: string, length: number): Promise<Uint8Array> {
    let start: Uint8Array = new Uint8Array();
    for await (const piece of this.stream(name)) {
      start = concat([start, piece]);
      if (start.length > length) break;
    }
    return start;
  }

  async *stream(name: string): AsyncGenerator<Uint8Array> {
    const path = join(this.path, name);
    const file = await naming(path, () => this.#open(name));
    try {
      for (;;) {
        const buffer = new Uint8Array(CHUNK_BYTES);
        const { bytesRead } = await naming(path, () => file.read(buffer, 0, CHUNK_BYTES));
        if (bytesRead === 0) return;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      await file.close();
    }
  }

  async #open(name: string): Promise<FileHandle> {
    const path = await this.#resolve(name);
    if (!(await lstat(path)).isFile()) throw new Error("it is not a plain file");
    return open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  }

  /** Follows links one step at a time, so that not even a look is taken outside. */
  async #resolve(name: string): Promise<string> {
    const leaves = () => new Error("it is a link that leaves the folder");
    const ahead = name.split("/");
    const behind: string[] = [];
    let links = 0;
    for (let part = ahead.shift(); part !== undefined; part = ahead.shift()) {
      if (part === "" || part === ".") continue;
      const path = join(this.path, ...behind, part);
      if (part === "..") {
        if (behind.pop() === undefined) throw leaves();
      } else if ((await lstat(path)).isSymbolicLink()) {
        const target = await readlink(path);
        if (isAbsolute(target)) throw leaves();
        if (++links > MAX_LINKS) throw new Error("it leads through too many links");
        ahead.unshift(...target.replaceAll(sep, "/").split("/"));
      } else {
        behind.push(part);
      }
    }
    return join(this.path, ...behind);
  }
}
