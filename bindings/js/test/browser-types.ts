// Compiled against the installed package, with a browser's types and none of Node's.
import { decide, effectOf, verifyExport, type Effect, type Verdict } from "@attestor/core";

export async function use(file: File, key: string): Promise<[Verdict, Effect, boolean]> {
  const { verdict } = await decide([{ level: "L1", class: "pass" }], "L1");
  const { effect } = await effectOf({ outcome: "success", writes: true });
  const log = await verifyExport({ checkpoint: "", deeds: file.stream() }, { key });
  // @ts-expect-error The core's own spelling is not public.
  await decide([], "l1");
  return [verdict, effect, log.signerChecked];
}
