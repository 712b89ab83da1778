// Instances of the core component.
import { instantiate, type Root } from "../generated/core.js";
import encodedModules from "../generated/modules.js";
import { InputError, VerificationError } from "./errors.js";

type Refusal = string | { code: string; message: string };

let compiled: Promise<Map<string, WebAssembly.Module>> | undefined;
let idle: Root | undefined;

async function compile(): Promise<Map<string, WebAssembly.Module>> {
  const modules = new Map<string, WebAssembly.Module>();
  for (const [name, base64] of Object.entries(encodedModules)) {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
    modules.set(name, await WebAssembly.compile(bytes));
  }
  return modules;
}

// The generated code tries `WebAssembly.promising` on each export, and catches the failure. Where it
// is absent, as in Node 20, V8 parses all that code again to word each error: 0.1 s an instance.
const withoutPromising = Object.assign(Object.create(WebAssembly) as typeof WebAssembly, {
  promising(): never {
    throw new TypeError("the core has no asynchronous exports");
  },
});

async function start(): Promise<Root> {
  const modules = await (compiled ??= compile());
  const options = { shim: { globals: { WebAssembly: withoutPromising } } };
  return instantiate((name) => modules.get(name) as WebAssembly.Module, {}, undefined, options);
}

function translate(core: Root, error: unknown): unknown {
  if (!core._util.isComponentError(error)) return error;
  const refusal = error.payload as Refusal;
  if (typeof refusal === "string") return new InputError(refusal);
  return ["bad_key", "bad_since", "newer_format"].includes(refusal.code)
    ? new InputError(refusal.message)
    : new VerificationError(refusal.code, refusal.message);
}

/** For a call that keeps no state. Its instance is used again, unless the call throws. */
export async function withSharedCore<T>(call: (core: Root) => T): Promise<T> {
  const core = idle ?? (await start());
  idle = undefined;
  try {
    const answer = call(core);
    idle = core;
    return answer;
  } catch (error) {
    throw translate(core, error);
  }
}

/** On an instance of its own, whose memory goes with it. */
export async function withOwnCore<T>(work: (core: Root) => Promise<T>): Promise<T> {
  const core = await start();
  try {
    return await work(core);
  } catch (error) {
    throw translate(core, error);
  }
}
