// The code's editor: a transparent <textarea> over a copy of its text, which has the colours, the
// line numbers and the error.

import { byId, element } from "../../autograd_lite/views/web/page.js";

const KEYWORDS = "and as class def elif else for from if import in lambda not or return while with";
const TOKEN = new RegExp(
  [
    /(?<comment>#.*)/.source,
    /(?<literal>"[^"]*"|'[^']*'|\b\d[\d.]*(?:e[-+]?\d+)?)/.source,
    `(?<keyword>\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`,
    /\w+|./.source,
  ].join("|"),
  "gu",
);

export class Editor {
  #field = byId("code");

  constructor(onEdit) {
    this.#field.oninput = () => {
      this.#paint();
      onEdit(this.#field.value);
    };
    this.#field.onkeydown = (event) => {
      if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
      // Unlike setRangeText, this command keeps the history that Ctrl-Z undoes.
      if (document.execCommand("insertText", false, `\n${this.#indent()}`)) event.preventDefault();
    };
  }

  set code(text) {
    this.#field.value = text;
    this.#paint();
  }

  /** Show `{ message, line }` beside its line, or with no line below the code. Null clears it. */
  showError(error) {
    const lines = byId("lines").children;
    const line = Number.isInteger(error?.line) && lines[Math.min(error.line, lines.length) - 1];
    const note = byId("error");
    byId("lines").querySelector(".wrong")?.classList.remove("wrong");
    note.hidden = !error;
    note.textContent = error ? `${line ? `Line ${error.line}: ` : ""}${error.message}` : "";
    note.classList.toggle("beside", Boolean(line));
    this.#field.ariaInvalid = Boolean(line);
    if (!line) return;
    line.classList.add("wrong");
    note.style = `--top: ${line.offsetTop}px; --height: ${line.offsetHeight}px`;
  }

  light(numbers) {
    [...byId("lines").children].forEach((line, index) => {
      line.classList.toggle("current", numbers.includes(index + 1));
    });
  }

  /** The indentation for a line that starts at the cursor. */
  #indent() {
    const { value, selectionStart } = this.#field;
    const before = value.slice(0, selectionStart).split("\n").at(-1);
    return before.match(/^\s*/)[0] + (before.endsWith(":") ? "    " : "");
  }

  #paint() {
    const lines = document.createDocumentFragment();
    for (const text of this.#field.value.split("\n")) {
      const line = lines.appendChild(element("div"));
      for (const { 0: token, groups } of text.matchAll(TOKEN)) {
        const className = Object.keys(groups).find((kind) => groups[kind]);
        line.append(className ? element("span", { className }, token) : token);
      }
    }
    byId("lines").replaceChildren(lines);
  }
}
