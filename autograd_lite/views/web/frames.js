// Takes a picture from frame to frame. Python has worked out what each step changes.

import { runsOf } from "./page.js";

export class Frames {
  #find;
  #looks;
  #changes = [];
  #undo = []; // for each entry of #changes that is applied, what it overwrote

  /** `find` gives the element with an id. Each of `looks` is {attribute: value}. */
  constructor(find, looks) {
    this.#find = find;
    this.#looks = looks;
  }

  /** `changes` is a list of {id: place in the looks}. Apply those up to `position`, and no more. */
  seek(changes, position) {
    const kept = changes === this.#changes ? position + 1 : 0;
    while (this.#undo.length > kept) this.#apply(this.#undo.pop());
    this.#changes = changes;
    for (const change of changes.slice(this.#undo.length, position + 1)) {
      const looks = Object.entries(change).map(([id, place]) => [id, this.#looks[place]]);
      this.#undo.push(this.#apply(looks));
    }
  }

  /** The attribute "text" is the content, and the value "" removes an attribute. */
  #apply(looks) {
    return looks.map(([id, look]) => {
      const part = this.#find(id);
      const before = {};
      for (const [name, value] of Object.entries(look)) {
        before[name] = name === "text" ? [...part.childNodes] : part.getAttribute(name) ?? "";
        if (name === "text") part.replaceChildren(...asNodes(value, part));
        else if (value === "") part.removeAttribute(name);
        else part.setAttribute(name, value);
      }
      return [id, before];
    });
  }
}

/** A text with its subscripts and superscripts, as pictures/paint.py sets them. */
function asNodes(text, part) {
  if (Array.isArray(text)) return text; // the nodes that a step replaced
  const drop = { "-1": -4, 0: 0, 1: 2 };
  return runsOf(text).map(([level, run], index, runs) => {
    const before = runs[index - 1]?.[0] ?? 0;
    if (!level && !before) return run;
    const span = document.createElementNS(part.namespaceURI, "tspan");
    span.setAttribute("dy", drop[level] - drop[before]);
    if (level) span.setAttribute("font-size", "75%");
    span.textContent = run;
    return span;
  });
}
