// A student's sheet: it keeps what is typed, points out what is no number, and saves it as a row.
// Python supplies the grammar of numbers and, for a practice page, the ranges to look them up in.

import { byId, data, element } from "../views/web/page.js";

const MOST_CAUSES = 3;
const [separations, rewrites, thousands, wellFormed, noNumber, ambiguous] = data.grammar;
const small = matchMedia("screen and (max-width: 700px), screen and (max-height: 500px)");

const blanks = [...document.querySelectorAll(".field")].map((field, i) => ({
  field,
  name: field.querySelector("span").textContent,
  input: field.querySelector("input"),
  remark: element("li", { id: `remark${i}`, className: "remark" }),
  echo: element("div", { className: "echo", ariaHidden: "true", style: field.style.cssText }),
  unfinished: false, // while it is being typed, it is not judged
}));

const rewritten = (text, steps) =>
  steps.reduce(
    (sofar, [pattern, by]) => sofar.replace(RegExp(pattern, "g"), by.replaceAll("\\", "$")),
    text,
  );

/** Return {number}, or {problem}, or {} for a blank. */
function read(typed, decimalComma) {
  if (!typed.trim()) return {};
  const normal = rewritten(typed, separations).normalize("NFKC").toLowerCase();
  const plain = rewritten(normal, rewrites);
  if (RegExp(thousands).test(plain) && !decimalComma) return { problem: ambiguous };
  const [found, whole = "", numerator, denominator = 1] =
    RegExp(wellFormed).exec(plain.replaceAll(",", ".")) ?? [];
  if (!found || Number(denominator) === 0) return { problem: noNumber };
  const number = Number(whole) + (whole.startsWith("-") ? -1 : 1) * numerator / denominator;
  return { number, hasComma: plain.includes(",") };
}

function readAll() {
  const decimalComma = blanks.some(({ input }) => read(input.value, false).hasComma);
  return blanks.map(({ input }) => read(input.value, decimalComma));
}

/** Return {right, words} for an entry, or {} if there is nothing to say. */
function verdictOn({ number, problem }, i) {
  if (problem) return { right: false, words: `${problem[0].toUpperCase()}${problem.slice(1)}.` };
  if (number === undefined || !data.practice) return {};
  const holds = ([low, high]) => low <= number && number <= high;
  const [right, mistakes] = data.practice.questions[i];
  if (right.some(holds)) return { right: true, words: "✓ Right." };
  const offCentre = ([low, high]) => Math.abs(low + high - 2 * number);
  const fitting = mistakes.filter(holds).sort((a, b) => offCentre(a) - offCentre(b));
  const causes = [...new Set(fitting.map(([, , cause]) => data.practice.causes[cause]))];
  const hint = causes.length
    ? `Possible cause: ${causes.slice(0, MOST_CAUSES).join("; or ")}.`
    : "No usual mistake gives that number.";
  return { right: false, words: `✗ Wrong. ${hint}` };
}

function refresh() {
  const entries = readAll();
  blanks.forEach(({ name, input, remark, echo, unfinished }, i) => {
    const { right, words } = unfinished ? {} : verdictOn(entries[i], i);
    input.ariaInvalid = String(right === false);
    for (const part of [input, remark]) part.classList.toggle("right", right === true);
    remark.textContent = words ? `${name}: ${words}` : "";
    echo.textContent = input.value;
  });
  const filled = entries.filter((entry) => "number" in entry).length;
  const unreadable = entries.filter(({ problem }, i) => problem && !blanks[i].unfinished).length;
  byId("progress").textContent = `${filled} of ${blanks.length} filled in` +
    (unreadable ? `, ${unreadable} unreadable` : "");
}

/** Show a message at the foot of the window, where it stays in view. */
function say(words, className = "") {
  Object.assign(byId("status"), { textContent: words, className });
}

function finish(blank) {
  blank.unfinished = false;
  refresh();
  say(blank.remark.textContent, blank.remark.className);
}

/** On a phone the blanks are too small to type in, so they only echo the fields of a list. */
function placeFields() {
  for (const { field, remark } of blanks) {
    byId(small.matches ? "list" : "picture").append(field);
    (small.matches ? field : byId("remarks")).append(remark);
  }
  document.body.classList.toggle("small", small.matches);
}

// A browser may refuse storage, as some do in private windows and in frames.
let hasStorage = true;

function withStorage(action) {
  try {
    if (hasStorage) action(localStorage);
  } catch {
    hasStorage = false;
    const words = "This browser does not keep your work. Download your answers before you leave.";
    byId("actions").after(element("p", { role: "alert", className: "remark" }, words));
  }
}

const keyOf = ({ name }) => `${data.storageKey}-${name}`;

/** Show the latest work, which may have been typed in another tab. */
function restore() {
  for (const blank of blanks) {
    withStorage((storage) => {
      const kept = storage.getItem(keyOf(blank));
      if (kept !== null && kept !== blank.input.value) blank.input.value = kept;
    });
  }
  refresh();
}

/** A spreadsheet would run -1/2 as a formula, and turn 1/2 into a date. */
const asText = (typed) => (/^(-?\d+\.?\d*)?$/.test(typed) ? typed : `'${typed}`);

const csvLine = (cells) =>
  cells.map((cell) => (/[",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join(",");

function download() {
  restore();
  const typed = blanks.map(({ input }) => asText(input.value.trim()));
  const row = [data.student, ...typed, data.code, new Date().toISOString()];
  const text = `\ufeff${csvLine(data.headings)}\r\n${csvLine(row)}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: data.file }).click();

  const entries = readAll();
  const listing = (lead, test) => {
    const names = blanks.filter((_, i) => test(i)).map(({ name }) => name);
    return names.length ? ` ${lead}: ${names.join(", ")}.` : "";
  };
  const trouble = listing("Left blank", (i) => !typed[i]) +
    listing("Unreadable, so it will get no mark", (i) => entries[i].problem);
  say(`Hand in the file ${data.file}.${trouble}`, trouble && "remark");
}

blanks.forEach((blank, i) => {
  const { input, remark, echo } = blank;
  byId("picture").append(echo);
  input.setAttribute("aria-describedby", remark.id);
  input.addEventListener("input", () => {
    blank.unfinished = true;
    say("");
    withStorage((storage) => storage.setItem(keyOf(blank), input.value));
    refresh();
  });
  for (const event of ["change", "blur"]) {
    input.addEventListener(event, () => blank.unfinished && finish(blank));
  }
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    finish(blank);
    (blanks[i + 1]?.input ?? byId("download")).focus();
  });
  input.addEventListener("focus", () => {
    const middle = echo.offsetLeft + (echo.offsetWidth - byId("frame").clientWidth) / 2;
    if (small.matches) byId("frame").scrollTo({ left: middle });
  });
  echo.addEventListener("click", () => input.focus());
});
restore();
placeFields();
small.addEventListener("change", placeFields);
for (const event of ["storage", "focus"]) addEventListener(event, restore);
byId("download").addEventListener("click", download);
