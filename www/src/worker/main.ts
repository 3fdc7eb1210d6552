// The worker's entry: answers the page's requests, one at a time.
import * as gl from "gradlens";
import type { Reply, Requests } from "../sandbox/protocol.ts";
import { provide } from "./datasets.ts";
import { Session } from "./session.ts";
import { clip, describeError } from "./text.ts";

type Handlers = { [Kind in keyof Requests]: (request: Requests[Kind]) => Reply<Kind> | Promise<Reply<Kind>> };

let session: Session;

const handlers: Handlers = {
  start: async ({ wasm }) => void (await gl.init({ wasm, threads: 1 })),
  provide: ({ name, dataset }) => provide(name, dataset),
  run: ({ program, wanted }) => {
    session = new Session(program);
    return session.start(wanted);
  },
  advance: (request) => session.advance(request),
  inspect: ({ focus }) => session.inspect(focus),
  sketch: ({ pixels }) => session.sketch(pixels),
  pictures: () => session.pictures(),
  weights: () => session.weights(),
  usage: () => ({ operands: session.operands(), names: Object.keys(gl) }),
};

function serve(port: MessagePort): void {
  // Bound now, so that code which replaces the method later is never handed the port.
  const send = port.postMessage.bind(port);
  port.onmessage = async ({ data: { kind, request } }) => {
    try {
      send({ reply: await handlers[kind as keyof Requests](request) });
    } catch (error) {
      send({ failure: clip(describeError(error)) });
    }
  };
}

addEventListener("message", ({ ports }) => serve(ports[0]), { once: true });
// Nothing listens to the worker's own channel, but a flood on it would still cost the frame its time.
Object.defineProperty(globalThis, "postMessage", { value: undefined });
