Object.assign(self, { onmessage() {} }); // As a module that was written for a Worker may.

const id = crypto.randomUUID();

export const thread = {
  id: () => id,
  throwLater: () => void setTimeout(() => Promise.reject(new Error("out of the blue"))),
  exitLater: () => void setTimeout(() => Deno.exit(3)),
};
