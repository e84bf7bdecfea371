// The player, in a frame of its own. Its data sets attributes in the picture, and may be forged.
// So that frame has no origin, loads nothing, and runs no script but the player's.

import { byId } from "../../autograd_lite/views/web/page.js";
import { sanitised } from "./sanitise.js";

export class Steps {
  #frame = byId("player");
  #loaded = null;

  /** `onLines` hears the numbers of the lines of code that a step is about. */
  constructor(onLines) {
    addEventListener("message", ({ source, data: lines }) => {
      if (source === this.#frame.contentWindow) onLines(lines);
    });
    const followTheme = new MutationObserver(() => this.#loaded && this.#send({}));
    followTheme.observe(document.documentElement, { attributeFilter: ["class"] });
  }

  /** Show the `player` of a reply, with or without its own panel of code. */
  show({ content, pictures: sources }, showsCode) {
    const pictures = sources.map((source) => sanitised(source, { keepIds: true }).outerHTML);
    this.#loaded ??= new Promise((onload) => {
      Object.assign(this.#frame, { onload, src: "player.html" });
    });
    return this.#send({ content, pictures, showsCode });
  }

  async #send(message) {
    await this.#loaded;
    const isDark = document.documentElement.classList.contains("dark");
    this.#frame.contentWindow.postMessage({ ...message, isDark }, "*");
  }
}
