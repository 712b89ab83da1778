/** The input cannot be read at all, so nothing was judged. */
export class InputError extends Error {
  override readonly name = "InputError";
}

/** An export or a proof does not verify. */
export class VerificationError extends Error {
  override readonly name = "VerificationError";

  /**
   * `malformed`, `unknown_signer`, `bad_signature`, `signer_not_checked`, `altered` or `shorter`.
   * More may come.
   */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}
