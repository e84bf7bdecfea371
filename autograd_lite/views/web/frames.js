// Takes a picture from frame to frame. Python has worked out what each step changes.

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

const LEVELS = { "\ufffa": -1, "\ufffb": 0, "\ufff9": 1 }; // the marks of pictures/picture.py

/** A text with its subscripts and superscripts, as pictures/paint.py sets them. */
function asNodes(text, part) {
  if (Array.isArray(text)) return text; // the nodes that a step replaced
  const [first, ...runs] = `\ufffb${text}`.split(/(?=[\ufff9-\ufffb])/);
  let before = 0;
  const spans = runs.filter((run) => run.length > 1).map((run) => {
    const span = document.createElementNS(part.namespaceURI, "tspan");
    const level = LEVELS[run[0]];
    span.setAttribute("dy", 4 * (level - before));
    if (level) span.setAttribute("font-size", "75%");
    span.textContent = run.slice(1);
    before = level;
    return span;
  });
  return [first.slice(1), ...spans];
}
