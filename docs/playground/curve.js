// The loss at each step of descent, as a line. Its <svg> is 100 units each way, and is stretched.

import { byId } from "../../autograd_lite/views/web/page.js";
import { written } from "./sliders.js";

const FEWEST_STEPS = 10; // that the horizontal axis spans

export function showCurve(name, losses) {
  const finite = losses.filter(Number.isFinite);
  const [low, high] = [Math.min(0, ...finite), Math.max(0, ...finite)];
  const steps = losses.length - 1;
  const heightOf = (loss) => 100 * ((high - loss) / (high - low) || 0);
  const points = finite.map((loss, step) => {
    return `${100 * step / Math.max(steps, FEWEST_STEPS)},${heightOf(loss)}`;
  });
  byId("zero-line").setAttribute("d", `M0,${heightOf(0)}h100`);
  byId("loss-line").setAttribute("points", points.join(" "));
  byId("loss-dot").setAttribute("d", points.length ? `M${points.at(-1)}h0` : "");
  byId("curve").hidden = !losses.length;
  byId("loss").textContent = `${name} = ${written(losses.at(-1) ?? null)}`;
  byId("loss-start").textContent = steps > 0
    ? `from ${written(losses[0])}, in ${steps} step${steps > 1 ? "s" : ""}`
    : "before any step";
}
