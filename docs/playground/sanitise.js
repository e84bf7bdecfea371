// The user's code shares the worker with the package, so any picture from there may be forged.

import DOMPurify from "./runtime/purify.js";

const SHAPES = ["svg", "g", "rect", "path", "polygon", "text", "tspan", "title"];

// A paint or a filter may name an address, also in CSS escapes. A saved file would load it.
DOMPurify.addHook("uponSanitizeAttribute", (_, attribute) => {
  const { attrName, attrValue } = attribute;
  if (attrName !== "aria-label" && /[(\\]/.test(attrValue)) attribute.keepAttr = false;
});

/** Return an <svg> with nothing in it but shapes and text. Its ids could shadow the page's own. */
export function sanitised(source, { keepIds = false } = {}) {
  const svg = DOMPurify.sanitize(String(source), {
    ALLOWED_TAGS: SHAPES,
    FORBID_ATTR: ["style", "href", "xlink:href", "name", "tabindex", ...(keepIds ? [] : ["id"])],
    ADD_ATTR: ["textLength", "lengthAdjust"],
    RETURN_DOM_FRAGMENT: true,
  }).querySelector("svg");
  if (!svg?.viewBox?.baseVal?.width) throw new TypeError("The picture is not an SVG.");
  return svg;
}
