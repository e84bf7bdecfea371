// A student's sheet: it keeps what is typed, points out what is no number, and saves it as a row.

import { byId, data, element } from "../views/web/page.js";

const NUMBER = String.raw`[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?`;
const GROUPED = /^[-+]?[1-9]\d{0,2}([,. ])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+$/;
const narrow = matchMedia("screen and (max-width: 700px)");

const blanks = [...document.querySelectorAll(".field")].map((field, i) => ({
  field,
  name: field.querySelector("span").textContent,
  input: field.querySelector("input"),
  remark: element("li", { id: `remark${i}`, className: "remark" }),
  echo: element("div", { className: "echo", ariaHidden: "true", style: field.style.cssText }),
}));

/** What to say of a readable answer: {right, words}. A practice page has something to say. */
let judge = () => ({});

export function judgeWith(newJudge) {
  judge = newJudge;
  blanks.forEach(refresh);
}

/** The plain spelling, by the steps of `_tidied` in typed.py. */
function tidied(text) {
  return text.replace(/[¼-¾⅐-⅞]/g, " $&").replace(/[⁺⁻]?[⁰¹²³⁴-⁹]+/g, "^$&")
    .normalize("NFKC").toLowerCase().replaceAll("⁄", "/").replace(/[−–—‐]/g, "-")
    .replace(/\s+/g, " ").replace(/^['=≈~ ]+| $/g, "").replace(/ ?([-+/()^*×·]) ?/g, "$1")
    .replace(/(^|[^\d.,)])\(([-+]?[\d.,]+)\)(?=[/)]|$)/g, "$1$2")
    .replace(/^([-+]?)\(([^()]*)\)$/, "$1$2").replace(/[*×·x]10(\^|\*\*)/g, "e")
    .replace(GROUPED, (number, gap) => number.replaceAll(gap, "")).replace(/^--/, "");
}

/** {number, places, figures}, with no places for a fraction. Null if it is no number. */
function readAnswer(typed) {
  const text = tidied(typed).replaceAll(",", ".");
  if (RegExp(`^${NUMBER}$`).test(text)) {
    const [, whole, decimals, power] = /(\d*)\.?(\d*)e?(.*)/.exec(text.replace(/^[-+]/, ""));
    const figures = (whole + decimals).replace(/^0+/, "").length;
    return { number: Number(text), places: decimals.length - Number(power), figures };
  }
  const fraction = RegExp(`^(${NUMBER})/(${NUMBER})$`).exec(text);
  const mixed = /^([-+]?)(\d+) (\d+)\/(\d+)$/.exec(text);
  const number = mixed
    ? Number(`${mixed[1]}1`) * (Number(mixed[2]) + mixed[3] / mixed[4])
    : fraction?.[1] / fraction?.[2];
  return Number.isFinite(number) ? { number } : null;
}

function verdictOn(typed, i) {
  if (!typed.trim()) return {};
  const answer = readAnswer(typed);
  if (!answer) {
    return { right: false, words: "Write a number, such as -0.5 or -1/2." };
  }
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(tidied(typed))) {
    return { right: false, words: "That comma could mean thousands. Write a decimal point." };
  }
  return judge(answer, i);
}

function refresh({ name, input, remark, echo }, i) {
  const { right, words } = verdictOn(input.value, i);
  input.ariaInvalid = String(right === false);
  for (const part of [input, remark]) {
    part.classList.toggle("right", right === true);
  }
  remark.textContent = words ? `${name}: ${words}` : "";
  echo.textContent = input.value;
  const filled = blanks.filter((blank) => blank.input.value.trim()).length;
  byId("progress").textContent = `${filled} of ${blanks.length} filled in`;
}

function say(words, quietly = false) {
  byId("status").classList.toggle("quiet", quietly);
  byId("status").textContent = words;
}

/** On a phone the blanks are too small to type in, so they only echo the fields of a list. */
function placeFields() {
  for (const { field, remark, echo } of blanks) {
    byId(narrow.matches ? "list" : "picture").append(field);
    (narrow.matches ? field : byId("remarks")).append(remark);
    echo.hidden = !narrow.matches;
  }
}

// A browser may refuse storage, as some do in private windows and in frames.
function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    say("This browser does not keep your work. Download your answers before you leave the page.");
  }
}

const keyOf = (i) => `${data.storageKey}-${i}`;

/** A spreadsheet would run -1/2 as a formula, and turn 1/2 into a date. */
const asText = (typed) => (RegExp(`^(${NUMBER})?$`).test(typed) ? typed : `'${typed}`);

const csvLine = (cells) =>
  cells.map((cell) => (/[",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join(",");

function download() {
  const typed = blanks.map(({ input }) => input.value.trim());
  const lines = [data.headings, [data.student, ...typed.map(asText)]].map(csvLine);
  const file = new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: data.file })
    .click();
  const empty = blanks.filter((_, i) => !typed[i]).map(({ name }) => name);
  say(`Hand in the file ${data.file}.${empty.length ? ` Left blank: ${empty.join(", ")}.` : ""}`);
}

blanks.forEach((blank, i) => {
  const { input, remark, echo } = blank;
  byId("picture").append(echo);
  withStorage((storage) => (input.value = storage.getItem(keyOf(i)) ?? ""));
  input.setAttribute("aria-describedby", remark.id);
  input.addEventListener("input", () => {
    refresh(blank, i);
    withStorage((storage) => storage.setItem(keyOf(i), input.value));
  });
  input.addEventListener("change", () => remark.textContent && say(remark.textContent, true));
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    (blanks[i + 1]?.input ?? byId("download")).focus();
  });
  input.addEventListener("focus", () => {
    for (const other of blanks) {
      other.remark.classList.toggle("current", other === blank);
    }
    const middle = echo.offsetLeft +
      (echo.offsetWidth - byId("frame").clientWidth) / 2;
    if (narrow.matches) byId("frame").scrollTo({ left: middle });
  });
  echo.addEventListener("click", () => input.focus());
});
blanks.forEach(refresh);
placeFields();
narrow.addEventListener("change", placeFields);
byId("download").addEventListener("click", download);
