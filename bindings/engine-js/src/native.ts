import { createRequire } from "node:module";
import { AttestorError, type ErrorKind, Refused } from "./errors.js";
import { parse } from "./json.js";
import { platformFile } from "./platform.js";
import type { Ending } from "./types.js";

export interface NativeCall {
  readonly id: string;
  readonly url: string | null;
  leave(hasFailed: boolean): void;
  enter(target: string, claim: string | undefined): Promise<string | null>;
  finish(outcome: string, output: string | undefined, wantsResult: boolean): Promise<string | null>;
}

export interface NativeEngine {
  requireTarget(name: string): void;
  ask(query: string, request: string): Promise<string>;
  begin(action: string, isGuarded: boolean): Promise<NativeCall>;
  close(): Promise<void>;
  closeNow(): void;
}

export function load(): { library: string; open(options: string): Promise<NativeEngine> } {
  const library = platformFile("attestor.node");
  const module = createRequire(import.meta.url)(library) as { open: (options: string) => Promise<NativeEngine> };
  return { library, open: module.open };
}

/** The native module's own errors have JSON for a message. */
function translated(error: unknown): unknown {
  if (!(error instanceof Error && error.message.startsWith("{"))) return error;
  const { kind, message, refusal } = parse(error.message) as { kind: ErrorKind; message: string; refusal?: Ending };
  return refusal?.result ? new Refused(refusal.line ?? message, refusal.result) : new AttestorError(message, kind);
}

export async function native<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw translated(error);
  }
}

export async function ask<T>(engine: NativeEngine, query: string, request = "null"): Promise<T> {
  return parse(await native(() => engine.ask(query, request))) as T;
}

export function requireTarget(engine: NativeEngine, name: unknown): void {
  if (typeof name !== "string") throw new TypeError("`target` must be the name of a target");
  try {
    engine.requireTarget(name);
  } catch (error) {
    throw translated(error);
  }
}
