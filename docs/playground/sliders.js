// A row for each leaf: its name, a slider, a field, its gradient, and whether descent moves it.

import { byId, element } from "../../autograd_lite/views/web/page.js";

const MOST_ROWS = 200;
const NOTCHES = 100; // of a slider, on each side of 0

/** A number for people to read. Null stands for an infinity or a NaN. */
export function written(number) {
  if (number === null) return "not finite";
  const size = Math.abs(number);
  const text = size && (size < 1e-3 || size >= 1e6)
    ? number.toExponential(2)
    : String(Number(size < 0.1 ? number.toPrecision(4) : number.toFixed(4)));
  return text.replaceAll("-", "−");
}

/** The first of 2, 5, 10, 20, 50 and so on that leaves room around a number. */
function reachFor(number) {
  const wanted = Math.max(2, 1.5 * Math.abs(number));
  const power = 10 ** Math.floor(Math.log10(wanted));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= wanted);
}

export class Sliders {
  #rows = new Map(); // by key; they outlive each answer, so that a drag and the focus do too
  #onNumber;
  #onMoves;

  /** The callbacks hear `(key, number)` and `(key, whether descent moves it)`. */
  constructor(onNumber, onMoves) {
    this.#onNumber = onNumber;
    this.#onMoves = onMoves;
  }

  clear() {
    this.#rows.clear();
    byId("leaves").replaceChildren();
  }

  /** Show these leaves, each with `key`, `name`, `title`, `number`, `start`, `gradient` and `moves`. */
  show(leaves, rootName) {
    const shown = leaves.slice(0, MOST_ROWS);
    const keys = shown.map(({ key }) => key);
    if (JSON.stringify(keys) !== JSON.stringify([...this.#rows.keys()])) {
      this.#rows = new Map(keys.map((key) => [key, this.#rows.get(key) ?? this.#row(key)]));
      this.#arrange([...this.#rows.values()].map(({ row }) => row));
    }
    for (const leaf of shown) this.#fill(this.#rows.get(leaf.key), leaf);
    byId("gradient-title").textContent = `∂${rootName}/∂·`;
    byId("all-move").checked = leaves.every(({ moves }) => moves);
    byId("all-move").indeterminate = new Set(leaves.map(({ moves }) => moves)).size > 1;
    byId("more-leaves").hidden = shown.length === leaves.length;
    byId("more-leaves").textContent = `These are the first ${MOST_ROWS} of ${leaves.length}.`;
  }

  focus(key) {
    this.#rows.get(key)?.slider.focus();
  }

  /** The key of the row that has the focus, if one has. */
  get focused() {
    return [...this.#rows].find(([, { row }]) => row.contains(document.activeElement))?.[0];
  }

  /** Rows that stay are not taken out, since that would end a drag. */
  #arrange(rows) {
    const list = byId("leaves");
    for (const row of [...list.children]) if (!rows.includes(row)) row.remove();
    rows.forEach((row, place) => {
      if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
    });
  }

  #row(key) {
    const name = element("span", { className: "name" });
    const slider = element("input", { type: "range", min: 0, max: 0 });
    const field = element("input", { type: "number", step: "any", required: true });
    const gradient = element("span", { className: "gradient" });
    const moves = element("input", { type: "checkbox" });
    slider.oninput = () => this.#onNumber(key, field.value = slider.valueAsNumber);
    field.oninput = () => field.validity.valid && this.#onNumber(key, field.valueAsNumber);
    moves.onchange = () => this.#onMoves(key, moves.checked);
    const row = element("div", { className: "leaf" }, name, slider, field, gradient, moves);
    return { row, name, slider, field, gradient, moves };
  }

  #fill({ name, slider, field, gradient, moves }, leaf) {
    const number = leaf.number ?? 0;
    name.replaceChildren(element("span", { title: leaf.name }, leaf.title));
    slider.ariaLabel = leaf.name;
    field.ariaLabel = `Value of ${leaf.name}`;
    moves.ariaLabel = `Descent moves ${leaf.name}`;
    // The range grows to hold the number, and shrinks again after a descent that diverged.
    const [reach, before] = [Math.max(reachFor(number), reachFor(leaf.start)), Number(slider.max)];
    const isTooWide = before > 10 * reach && document.activeElement !== slider;
    if (!before || Math.abs(number) > before || isTooWide) {
      Object.assign(slider, { min: -reach, max: reach, step: reach / NOTCHES });
    }
    slider.value = number;
    if (document.activeElement !== field) field.value = Number(leaf.number?.toPrecision(5)) || 0;
    gradient.textContent = written(leaf.gradient);
    gradient.classList.toggle("zero", leaf.gradient === 0);
    moves.checked = leaf.moves;
  }
}
