// The user's work as a link's fragment: "#v1." and then its JSON in URL-safe Base64.
// People keep links, so every later version must read this one.

const LINK_START = "#v1.";
const DETAILS = ["auto", "edge", "neuron", "layer"];
const DEFAULT_RATE = 0.1;

/**
 * Return work with every field there and of the right type.
 *
 * language, code   "formula" or "python", and its text
 * numbers          those that the user has moved, by their leaves' keys
 * moves            whether descent moves a leaf, where the user has said so
 */
export function workFrom({ language, code, numbers, moves, rate, detail }) {
  if (!["formula", "python"].includes(language) || typeof code !== "string") {
    throw new TypeError("It has no code.");
  }
  return {
    language,
    code,
    numbers: tableOf(numbers, Number.isFinite),
    moves: tableOf(moves, (value) => typeof value === "boolean"),
    rate: Number.isFinite(rate) ? rate : DEFAULT_RATE,
    detail: DETAILS.includes(detail) ? detail : "auto",
  };
}

/** A leaf may be called "constructor", so the table inherits nothing. */
function tableOf(given, isValid) {
  const entries = Object.entries(given ?? {}).filter(([, value]) => isValid(value));
  return Object.assign(Object.create(null), Object.fromEntries(entries));
}

export function fragmentOf(work) {
  const bytes = new TextEncoder().encode(JSON.stringify(work));
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return LINK_START + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Return the work in a fragment, or null if it is damaged or is none of ours. */
export function workIn(fragment) {
  if (!fragment.startsWith(LINK_START)) return null;
  try {
    const base64 = fragment.slice(LINK_START.length).replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    return workFrom(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    return null;
  }
}
