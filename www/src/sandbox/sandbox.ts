// One worker with no DOM, storage or network, and the page's end of the conversation with it.
import { bestBinary, binaryUrl } from "gradlens/binaries";
import * as v from "valibot";
import workerUrl from "../worker/main.ts?worker&url";
import { LIMITS } from "./limits.ts";
import { Envelope, REPLIES, type Reply, type Requests } from "./protocol.ts";

const WATCHDOG_SECONDS = LIMITS.trainingSeconds + 10;

// The worker inherits the frame's opaque origin, which has no storage, and its policy, which allows no request.
// It starts from a data: URL because a blob: URL here would not be a secure context, and so would lack WebGPU.
const FRAME = `<!doctype html>
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' data:; worker-src data:">
<script>
  onmessage = ({ source, data, ports }) => {
    if (source !== parent) return;
    const start = "onmessage = ({ data }) => { onmessage = null; (0, eval)(data) }";
    globalThis.worker = new Worker("data:text/javascript," + start);
    worker.postMessage(data);
    worker.postMessage(null, ports);
  };
</script>`;

/** The worker is gone: it was closed, went silent or broke the protocol. */
export class SandboxEnded extends Error {}

async function download(url: string | URL): Promise<Response> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`The engine could not be loaded (HTTP ${response.status}).`);
  return response;
}

const engine = Promise.all([
  download(workerUrl).then((response) => response.text()),
  download(binaryUrl(bestBinary({ threads: false }))).then((response) => response.arrayBuffer()),
]);

export class Sandbox {
  private readonly frame = document.createElement("iframe");
  private readonly channel = new MessageChannel();
  private queue: Promise<unknown>;
  private waiting?: { resolve(data: unknown): void; reject(error: Error): void };
  private ending?: SandboxEnded;

  constructor() {
    this.channel.port1.onmessage = ({ data }) => {
      if (this.waiting) this.waiting.resolve(data);
      else this.close("The code tried to send messages to the page, and was stopped.");
      this.waiting = undefined;
    };
    this.queue = this.start();
  }

  get hasEnded(): boolean {
    return this.ending !== undefined;
  }

  private async start(): Promise<void> {
    const { frame } = this;
    frame.sandbox.add("allow-scripts");
    frame.hidden = true;
    frame.srcdoc = FRAME;
    const loaded = new Promise((resolve) => frame.addEventListener("load", resolve));
    document.body.append(frame);
    try {
      const [[script, wasm]] = await Promise.all([engine, loaded]);
      frame.contentWindow?.postMessage(script, "*", [this.channel.port2]);
      await this.exchange("start", { wasm });
    } catch (error) {
      this.close((error as Error).message);
    }
  }

  /** Sends a request after those before it have been answered. */
  ask<Kind extends keyof Requests>(kind: Kind, request: Requests[Kind]): Promise<Reply<Kind>> {
    const reply = this.queue.then(() => this.exchange(kind, request));
    this.queue = reply.catch(() => {});
    return reply;
  }

  private async exchange<Kind extends keyof Requests>(kind: Kind, request: Requests[Kind]): Promise<Reply<Kind>> {
    if (this.ending) throw this.ending;
    const silence = `The code did not answer for ${WATCHDOG_SECONDS} seconds, and was stopped.`;
    // Ticks are counted, not time, so that closing a laptop's lid does not end the training on it.
    let ticks = 0;
    const watchdog = setInterval(() => ++ticks >= WATCHDOG_SECONDS && this.close(silence), 1000);
    const data = await new Promise((resolve, reject) => {
      this.waiting = { resolve, reject };
      this.channel.port1.postMessage({ kind, request });
    }).finally(() => clearInterval(watchdog));
    const envelope = v.safeParse(Envelope, data);
    if (envelope.success && "failure" in envelope.output) throw new Error(envelope.output.failure);
    const reply = v.safeParse(v.object({ reply: REPLIES[kind] }), data, { abortEarly: true });
    if (reply.success) return (reply.output as { reply: Reply<Kind> }).reply;
    throw this.close("The code sent the page something that it cannot show, and was stopped.");
  }

  /** Ends the worker, whatever it is doing. Every request, waiting or later, fails with `reason`. */
  close(reason = "Stopped."): SandboxEnded {
    this.ending ??= new SandboxEnded(reason);
    this.frame.remove();
    this.channel.port1.close();
    this.waiting?.reject(this.ending);
    return this.ending;
  }
}
