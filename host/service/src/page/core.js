// The core component, called through the canonical ABI. The layouts follow from wit/core.wit.

/** @typedef {{ code: string, message: string }} Rejection */
/** @typedef {{ size: bigint, signatureChecked: boolean }} Checkpoint */
/** @typedef {ReturnType<typeof bind>} Core */

const VERIFY_PROOF = "attestor:api/proofs@0.1.0#verify-proof";
const DECODE_DEED = "attestor:api/deeds@0.1.0#decode";
const LATEST_KEY = "attestor:api/rotations@0.1.0#latest-key";
const CAVEAT = "attestor:api/judge@0.1.0#caveat";
const PREAMBLE_BYTES = 8;
const CORE_MODULE_SECTION = 1;

/** @type {Promise<WebAssembly.Module> | undefined} */
let compiled;

/** A fresh instance each time, so that a trap spoils only one check. */
export async function loadCore() {
  compiled ??= compile();
  const module = await compiled.catch((error) => {
    compiled = undefined;
    throw error;
  });
  // It imports only the handles of its own resources, which these calls never make.
  /** @type {WebAssembly.Imports} */
  const imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    (imports[from] ??= {})[name] = () => {
      throw new Error(`The core called ${name}.`);
    };
  }
  return bind((await WebAssembly.instantiate(module, imports)).exports);
}

async function compile() {
  const response = await fetch("core.wasm");
  if (!response.ok) throw new Error(`The service answered ${response.status} for core.wasm.`);
  return WebAssembly.compile(mainModule(new Uint8Array(await response.arrayBuffer())));
}

/**
 * The first core module in a component. Those after it are small shims.
 * @param {Uint8Array<ArrayBuffer>} component
 */
function mainModule(component) {
  let at = PREAMBLE_BYTES;
  while (at < component.length) {
    const section = component[at++];
    let size = 0;
    for (let weight = 1, more = true; more; weight *= 0x80) {
      const byte = component[at++] ?? 0;
      size += (byte & 0x7f) * weight;
      more = byte >= 0x80;
    }
    if (section === CORE_MODULE_SECTION) return component.subarray(at, at + size);
    at += size;
  }
  throw new Error("core.wasm holds no module.");
}

/** @param {WebAssembly.Exports} exports */
function bind(exports) {
  const memory = /** @type {WebAssembly.Memory} */ (exports.memory);
  /** @type {(name: string, ...values: number[]) => number} */
  const invoke = (name, ...values) => /** @type {(...values: number[]) => number} */ (exports[name])(...values) >>> 0;

  /**
   * The callee owns a string that it is passed, and frees it.
   * @param {string} text
   */
  function lower(text) {
    const bytes = new TextEncoder().encode(text);
    const pointer = invoke("cabi_realloc", 0, 0, 1, bytes.length);
    new Uint8Array(memory.buffer).set(bytes, pointer);
    return [pointer, bytes.length];
  }

  /**
   * @template T
   * @param {string} name
   * @param {number[]} values
   * @param {(result: DataView, stringAt: (offset: number) => string) => T} lift
   */
  function call(name, values, lift) {
    const pointer = invoke(name, ...values);
    const result = new DataView(memory.buffer, pointer);
    /** @param {number} offset */
    const stringAt = (offset) =>
      new TextDecoder().decode(
        new Uint8Array(memory.buffer, result.getUint32(offset, true), result.getUint32(offset + 4, true)),
      );
    try {
      return lift(result, stringAt);
    } finally {
      invoke(`cabi_post_${name}`, pointer);
    }
  }

  return {
    /** @type {(proof: string, leaf: string, key: string) => { checkpoint: Checkpoint } | { rejection: Rejection }} */
    verifyProof: (proof, leaf, key) =>
      call(VERIFY_PROOF, [...lower(proof), ...lower(leaf), 1, ...lower(key)], (result, stringAt) =>
        result.getUint8(0) === 0
          ? { checkpoint: { size: result.getBigUint64(16, true), signatureChecked: result.getUint8(32) === 1 } }
          : { rejection: { code: stringAt(8), message: stringAt(16) } },
      ),

    /** @type {(leaf: string) => string | null} */
    whyNotADeed: (leaf) =>
      call(DECODE_DEED, lower(leaf), (result, stringAt) => (result.getUint8(0) === 0 ? null : stringAt(8))),

    /** @type {(trusted: string, leaves: string[]) => string} */
    latestKey: (trusted, leaves) =>
      call(LATEST_KEY, [...lower(trusted), ...lower(leaves.join("\n"))], (_, stringAt) => stringAt(0)),

    /** @type {(effect: number) => string} */
    caveat: (effect) => call(CAVEAT, [effect], (_, stringAt) => stringAt(0)),
  };
}
