// The script of a hidden frame with no origin and no network. A worker that starts from a data:
// address inherits both limits. Removing the frame ends the worker.

import { data } from "../../autograd_lite/views/web/page.js";

addEventListener("message", ({ data: files, ports: [port] }) => {
  const address = `data:text/javascript;charset=utf-8,${encodeURIComponent(data.worker)}`;
  const worker = new Worker(address, { type: "module" });
  worker.onerror = () => parent.postMessage("failed", "*");
  worker.postMessage(files, [port]);
}, { once: true });
