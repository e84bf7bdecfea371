// Python as the page sees it: load it, ask it, stop it. Whatever it answers is untrusted.

import { element } from "../../autograd_lite/views/web/page.js";

export class Python {
  #downloads;
  #onProgress;
  #files = new Map(); // their bytes, by name
  #frame;
  #port;
  #started = null;
  #isRetired = false;
  #settle = null; // of the reply that is due

  /**
   * `downloads` has the size of each file by its name: under "python" those to start with, and
   * under a module's name its wheel. `onProgress` hears what loads, and how far it is from 0 to 1.
   */
  constructor(downloads, onProgress) {
    this.#downloads = downloads;
    this.#onProgress = onProgress;
  }

  /** Start the worker, unless it runs already. The promise is of a reply that may be a crash. */
  start() {
    return this.#started ??= this.#launch().catch(crashOf).finally(() => this.#onProgress(null));
  }

  /** Have the next question go to a new worker. */
  retire() {
    this.#isRetired = this.#started !== null;
  }

  /** Return session.py's reply, or `{ crash }`. Ask one thing at a time. */
  async ask(question) {
    const request = JSON.stringify(question);
    if (this.#isRetired) this.stop();
    let reply = await this.start();
    if (!reply.crash) reply = await this.#send({ request });
    if (reply.error?.needs === "numpy") {
      reply = await this.#download("numpy", "NumPy").then(
        (files) => this.#send({ request, wheel: Object.values(files)[0] }),
      ).catch(crashOf);
    }
    this.#onProgress(null);
    if (reply.crash) this.stop();
    return reply;
  }

  /** End the worker. A question that waits gets `{ crash: reason }`, and the next starts anew. */
  stop(reason) {
    this.#settle?.({ crash: reason });
    this.#port?.close();
    this.#frame?.remove();
    this.#isRetired = false;
    this.#started = this.#settle = null;
  }

  async #launch() {
    const files = await this.#download("python", "Python");
    const { port1, port2 } = new MessageChannel();
    const frame = element("iframe", {
      src: "sandbox.html",
      sandbox: "allow-scripts",
      hidden: true,
    });
    frame.onload = () => frame.contentWindow.postMessage(files, "*", [port2]);
    port1.onmessage = ({ data: text }) => this.#settle?.(parsedReply(text));
    self.onmessage = ({ source }) => {
      if (source === frame.contentWindow) this.stop("This browser did not start the worker.");
    };
    [this.#frame, this.#port] = [frame, port1];
    document.body.append(frame);
    return this.#reply();
  }

  #send(message) {
    this.#port.postMessage(message);
    return this.#reply();
  }

  #reply() {
    return new Promise((resolve) => (this.#settle = resolve));
  }

  async #download(group, title) {
    const sizes = Object.entries(this.#downloads[group]);
    const total = sizes.reduce((sum, [, size]) => sum + size, 0);
    let received = 0;
    const count = (size) => this.#onProgress(`Loading ${title}…`, (received += size) / total);
    count(0);
    const files = await Promise.all(sizes.map(async ([name]) => {
      if (!this.#files.has(name)) this.#files.set(name, await fetchBytes(`runtime/${name}`, count));
      return [name, this.#files.get(name)];
    }));
    this.#onProgress(`Starting ${title}…`);
    return Object.fromEntries(files);
  }
}

const crashOf = (error) => ({ crash: error.message });

async function fetchBytes(address, count) {
  const response = await fetch(address).catch(() => null);
  if (!response?.ok) throw new Error(`${address} did not load.`);
  const counter = new TransformStream({
    transform(chunk, onward) {
      count(chunk.length);
      onward.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter)).arrayBuffer();
}

function parsedReply(text) {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return { crash: "Its reply was not JSON." };
  }
}
