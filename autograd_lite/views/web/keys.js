// The page's keys. They give way to the browser's, and to those of the control that has the focus.

const PAN = 80; // px
const PANS = {
  arrowleft: [-PAN, 0],
  arrowright: [PAN, 0],
  arrowup: [0, -PAN],
  arrowdown: [0, PAN],
};

/** `keys` maps the lower-case name of a key to its action. Shift and an arrow scroll `stage`. */
export function listenForKeys(keys, stage) {
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (isCommand(key, event) || isTaken(key, event.target)) return;
    const action = event.shiftKey && PANS[key] ? () => stage.scrollBy(...PANS[key]) : keys[key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}

/** Many keyboards type brackets with Alt, or with Ctrl and Alt. */
function isCommand(key, { metaKey, ctrlKey, altKey }) {
  return metaKey || (altKey ? key !== "[" && key !== "]" : ctrlKey);
}

function isTaken(key, control) {
  if (document.querySelector("dialog[open]")) return true;
  if (control.matches("select")) return key === " "; // and up and down, which we do not use
  if (control.matches("#slide")) return /^(arrow.*|home|end)$/.test(key);
  return key === " " && control.matches("button, [type=checkbox]");
}
