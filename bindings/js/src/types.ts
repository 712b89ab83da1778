export type Level = "L0" | "L1" | "L2";
export type ReasonClass = "pass" | "gap" | "violation" | "note";
export type Outcome = "success" | "failure" | "refused" | "unknown";
export type Verdict = "VERIFIED" | "MISMATCH" | "UNVERIFIABLE";
export type Effect =
  | "INTENDED"
  | "ATTEMPTED"
  | "REPORTED_EFFECT"
  | "UNKNOWN_EFFECT"
  | "FAILED_EFFECT"
  | "NO_EFFECT"
  | "STATE_CHANGED"
  | "VERIFIED_EFFECT";
export type CheckStatus = "passed" | "failed" | "not_judged" | "not_made";

/** As a deed or `--json` has it. Only `level` and `class` move a verdict. */
export interface Reason {
  level: Level;
  class: ReasonClass;
  code?: string;
  message?: string;
}

export interface Decision {
  verdict: Verdict;
  level: Level;
}

export interface EffectFacts {
  /** Absent when nothing shows an attempt. */
  outcome?: Outcome | null | undefined;
  /** Absent when no rule or connector knows the verb. */
  writes?: boolean | null | undefined;
  /** The intended effect was cleanly observed at L1 or L2, with no violation. */
  confirmed?: boolean | undefined;
  /** A change log, or a read before and after, shows a change. */
  changed?: boolean | undefined;
  /** A complete observation shows no change. */
  unchanged?: boolean | undefined;
  /** A read-back shows the effect missing or different. */
  missing?: boolean | undefined;
}

export interface EffectState {
  effect: Effect;
  /** What this state does not show. */
  caveat: string;
}

/** A file's text, or its bytes in UTF-8 or UTF-16. */
export type Content = string | Uint8Array;

/** The part of a web `ReadableStream` that is used. Not every browser can iterate over one. */
export interface ByteStream {
  getReader(): {
    read(): Promise<{ done: boolean; value?: Uint8Array | undefined }>;
    cancel(): Promise<void>;
  };
}

/** What `attestor log export` writes. */
export interface Export {
  checkpoint: Content;
  /** `deeds.jsonl`, whole or in pieces that are cut anywhere. */
  deeds: Content | ByteStream | AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export interface VerifiedLog {
  origin: string;
  /** How many leaves the checkpoint covers. */
  deeds: number;
  /** False when no key was given: then anyone could have made this log. */
  signerChecked: boolean;
}

export interface ProofOptions {
  /** The line that `attestor key` prints. */
  key?: Content | undefined;
  /** Makes the other checks alone, without a `key`. Anyone could have made what passes them. */
  unsigned?: boolean | undefined;
}

export interface ExportOptions extends ProofOptions {
  /** An earlier checkpoint, from which the log must only have grown. */
  since?: Content | undefined;
}

/** A folder's files, by their paths in it, with `/` between the parts. */
export type Files = Readonly<Record<string, Content>>;

export interface Package {
  /** The folder's name, which should be the snapshot id. */
  name: string;
  files: Files;
}

export interface PackageOptions extends ProofOptions {
  case?: Files | undefined;
  log?: Export | undefined;
}

export interface Check {
  name: string;
  status: CheckStatus;
  detail: string;
}

export interface PackageReport {
  /** Every check, whether or not it was made. */
  checks: Check[];
}
