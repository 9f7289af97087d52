// Follows a job's server-sent events. EventSource cannot send a header, so this uses fetch.

import { Problem, at, isAbort, isPassing, pause, send } from "./api.js";

const RETRY_MS = 2000;

export const isActive = (job) => job.status === "queued" || job.status === "running";

async function* read(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, name] = ["", ""];
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice("event:".length).trim();
      if (line.startsWith("data:")) yield [name, JSON.parse(line.slice("data:".length))];
    }
  }
}

/** Call `hear(name, data)` for each event, and "lost" for each break. Return the ended job. */
export async function follow(id, hear, signal) {
  for (;;) {
    try {
      for await (const [name, data] of read(await send(at`jobs/${id}/events`, { signal }))) {
        if ((name === "snapshot" || name === "status") && !isActive(data)) return data;
        hear(name, data);
      }
    } catch (error) {
      if (isAbort(error) || (error instanceof Problem && !isPassing(error))) throw error;
    }
    hear("lost");
    await pause(RETRY_MS, signal);
  }
}
