// A window onto a picture. The browser scrolls it; this chooses the size and where to look.

export const SMALLEST_TEXT = 10; // px: a picture is fitted if none of its text gets smaller than this
const READABLE_TEXT = 11.5; // px: else this is its smallest text
const LARGEST_FIT = 2.2; // px to a unit of the picture
const LARGEST_SCALE = 8;
const MARGIN = 16; // px around what is followed
const DRAG = 5; // px that a mouse may slip in a click

export class Viewport {
  smallestText = SMALLEST_TEXT;
  #frame;
  #svg;
  #smallestFont;
  #scale = 1;
  #wanted = "readable"; // fitted if it can be read so; or "fit", or a scale
  #followed = [];

  /** `frame` has the class "viewport", a height of its own, and an <svg> somewhere inside. */
  constructor(frame, onResize = () => {}) {
    this.#frame = frame;
    this.onResize = onResize;
    this.adopt();
    new ResizeObserver(() => this.#resize()).observe(frame, { box: "border-box" });
    this.#zoomByGesture();
    this.#panByMouse();
  }

  /** Take over the <svg> that is now in the frame, and show it at a readable size. */
  adopt() {
    this.#svg = this.#frame.querySelector("svg");
    if (!this.#svg) return;
    const sizes = [...this.#svg.querySelectorAll("text[font-size]")];
    this.#smallestFont = sizes.reduce(
      (least, e) => Math.min(least, e.getAttribute("font-size")),
      14,
    );
    this.#followed = [];
    this.#wanted = "readable";
    this.#resize();
  }

  /** Whether the whole picture is in view. */
  get fits() {
    return this.#scale <= this.#fitted * 1.001;
  }

  get #fitted() {
    const { width, height } = this.#svg.viewBox.baseVal;
    const { offsetWidth, offsetHeight } = this.#frame;
    return Math.min((offsetWidth - 1) / width, (offsetHeight - 1) / height, LARGEST_FIT);
  }

  fit() {
    this.#wanted = "fit";
    this.#resize();
  }

  /** Larger than fitted, and large enough to read. */
  enlarge() {
    this.#wanted = Math.max(1.5 * this.#fitted, READABLE_TEXT / this.#smallestFont);
    this.#resize();
  }

  /** The point (x, y) of the screen stays still: by default, the middle of the frame. */
  zoom(factor, x, y) {
    const frame = this.#frame.getBoundingClientRect();
    const before = this.#svg.getBoundingClientRect();
    x ??= frame.x + frame.width / 2;
    y ??= frame.y + frame.height / 2;
    this.#wanted = Math.min(Math.max(this.#scale * factor, this.#fitted / 2), LARGEST_SCALE);
    this.#setScale(this.#wanted);
    const after = this.#svg.getBoundingClientRect();
    const growth = after.width / before.width;
    this.#frame.scrollBy(
      after.x + (x - before.x) * growth - x,
      after.y + (y - before.y) * growth - y,
    );
  }

  /** Bring elements into view: the first, and as many of the next as there is room for. */
  follow(elements) {
    this.#followed = elements;
    if (!elements.length) return;
    const { x, y } = this.#frame.getBoundingClientRect();
    const boxes = elements.map((part) => part.getBoundingClientRect());
    this.#frame.scrollBy(
      shiftToShow(boxes.map((box) => [box.left - x, box.right - x]), this.#frame.clientWidth),
      shiftToShow(boxes.map((box) => [box.top - y, box.bottom - y]), this.#frame.clientHeight),
    );
  }

  #resize() {
    if (!this.#svg) return;
    const fitted = this.#fitted;
    const legible = fitted * this.#smallestFont >= this.smallestText;
    const readable = legible ? fitted : READABLE_TEXT / this.#smallestFont;
    this.#setScale({ fit: fitted, readable }[this.#wanted] ?? this.#wanted);
    this.follow(this.#followed);
  }

  #setScale(scale) {
    const { width, height } = this.#svg.viewBox.baseVal;
    this.#scale = scale;
    this.#svg.style.width = `${width * scale}px`;
    this.#svg.style.height = `${height * scale}px`;
    this.onResize(this);
  }

  /** Two fingers on a screen, or on a trackpad, which sends them as Ctrl and the wheel. */
  #zoomByGesture() {
    const listen = (kind, action) => this.#frame.addEventListener(kind, action, { passive: false });
    listen("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      const turn = Math.max(-25, Math.min(25, event.deltaY));
      this.zoom(Math.exp(-turn / 100), event.clientX, event.clientY);
    });
    let spread = 0;
    const pinch = (event) => {
      if (event.touches.length !== 2) return;
      event.preventDefault();
      const [a, b] = event.touches;
      const now = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
      if (event.type === "touchmove" && spread) {
        this.zoom(now / spread, (a.clientX + b.clientX) / 2, (a.clientY + b.clientY) / 2);
      }
      spread = now;
    };
    listen("touchstart", pinch);
    listen("touchmove", pinch);
  }

  #panByMouse() {
    let travelled = 0;
    this.#frame.addEventListener("pointerdown", () => (travelled = 0));
    this.#frame.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "mouse" || event.buttons !== 1) return;
      if (!this.#svg.contains(event.target) || event.target.closest("input")) return;
      travelled += Math.hypot(event.movementX, event.movementY);
      this.#frame.scrollBy(-event.movementX, -event.movementY);
    });
    const endOfDrag = (event) => travelled > DRAG && event.stopPropagation();
    this.#frame.addEventListener("click", endOfDrag, { capture: true });
  }
}

/** How far to scroll along one axis to see these spans: not at all if they are in view. */
function shiftToShow(spans, room) {
  let [low, high] = spans[0];
  for (const [start, end] of spans) {
    if (Math.max(high, end) - Math.min(low, start) > room - 2 * MARGIN) continue;
    [low, high] = [Math.min(low, start), Math.max(high, end)];
  }
  return low >= 0 && high <= room ? 0 : (low + high - room) / 2;
}
