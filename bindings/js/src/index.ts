import { digest } from "../generated/digest.js";

/** The SHA-256 of the core component, as a deed's `digests.core` names it. */
export const CORE_SHA256: string = digest;

export { InputError, VerificationError } from "./errors.js";
export { decide, effectOf } from "./judge.js";
export { verifyExport, verifyProof } from "./log.js";
export { verifyPackage } from "./package.js";
export type * from "./types.js";
