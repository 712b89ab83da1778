// Runs in the browser, where every input is fetched, and the deeds arrive as a stream.
import * as core from "@attestor/core";
import { answer } from "./answer.mjs";

const file = async (path) => new Uint8Array(await (await fetch(encodeURI(path))).arrayBuffer());

async function files(folder) {
  const names = await (await fetch(encodeURI(folder))).json();
  const entries = names.map(async (name) => [name, await file(`${folder}/${name}`)]);
  return Object.fromEntries(await Promise.all(entries));
}

const read = {
  file,
  case: files,
  package: async (folder) => ({ name: folder.split("/").pop(), files: await files(folder) }),
  export: async (folder) => ({
    checkpoint: await file(`${folder}/checkpoint`),
    deeds: (await fetch(encodeURI(`${folder}/deeds.jsonl`))).body,
  }),
};

export async function answerAll(cases) {
  const answers = {};
  for (const given of cases) answers[given.name] = await answer(core, read, given);
  return answers;
}
