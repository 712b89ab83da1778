// Answers one case, in Node or in a browser. `read` turns the case's paths into inputs.

async function call(core, read, given) {
  const optional = (reader, path) => path && reader(path);
  const key = await optional(read.file, given.key);
  const signer = { key, unsigned: key === undefined };
  switch (given.kind) {
    case "decide":
      return core.decide(given.reasons, given.required);
    case "effect":
      return core.effectOf(given.facts);
    case "proof":
      return core.verifyProof(await read.file(given.proof), await read.file(given.deed), signer);
    case "export": {
      const since = await optional(read.file, given.since);
      return core.verifyExport(await read.export(given.export), { ...signer, since });
    }
    case "package":
      return core.verifyPackage(await read.package(given.package), {
        ...signer,
        case: await optional(read.case, given.case),
        log: await optional(read.export, given.log),
      });
  }
}

export async function answer(core, read, given) {
  try {
    return await call(core, read, given);
  } catch (error) {
    const { code, message } = error;
    if (error instanceof core.VerificationError) return { rejected: code, message };
    if (error instanceof core.InputError) return { refused: true, message };
    throw error;
  }
}
