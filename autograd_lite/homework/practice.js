// Marks each entry by looking it up among the numbers that practice.py worked out.
// The rules are those of exercise.py, so change the two together.

import { data } from "../views/web/page.js";
import { judgeWith } from "./sheet.js";

const MOST_CAUSES = 4;
const { limits } = data;

const halfDigit = ({ places }) => (places === undefined ? 0 : 0.5 * 10 ** -places);
const lastDigit = (answer, number) =>
  Math.min(halfDigit(answer), limits.loosest * Math.abs(number));
const morePlaces = ({ places }) => Math.max(places - limits.places, 0);
const near = (a, b, distance = 1e-9 * Math.abs(b)) => Math.abs(a - b) <= distance * (1 + 1e-9);

const agrees = (answer, number) =>
  near(
    answer.number,
    number,
    Math.max(lastDigit(answer, number), limits.tightest * Math.abs(number)),
  );

/** The error from writing a result with fewer places than were carried. */
const lastCut = (answer, number) => (answer.places < limits.places ? lastDigit(answer, number) : 0);

function isRight(answer, { right, byPlaces, byFigures, figuresFromPlace, toFewestPlaces }) {
  if (agrees(answer, right)) return true;
  if (answer.places === undefined) return false;
  const cut = lastCut(answer, right);
  const within = (ranges) =>
    ranges.some(([low, high]) => low - cut <= answer.number && answer.number <= high + cut);
  return within(byPlaces[Math.min(morePlaces(answer), byPlaces.length - 1)]) ||
    (answer.places >= figuresFromPlace && answer.figures <= limits.places && within(byFigures)) ||
    (answer.places === limits.fewestPlaces && near(answer.number, Number(toFewestPlaces)));
}

function diagnosis(answer, { right, slips, exactBlur }) {
  const miss = ([number]) => Math.abs(answer.number - number);
  const fits = ([number, , spread]) =>
    agrees(answer, number) ||
    near(answer.number, number, spread / 10 ** morePlaces(answer) + lastCut(answer, number));
  const suspects = new Map();
  for (const slip of slips.filter(fits).sort((a, b) => miss(a) - miss(b))) {
    const [cause, family] = data.causes[slip[1]];
    if (!suspects.has(family)) suspects.set(family, { cause, slip });
  }
  if (!suspects.size) return "No usual slip gives that number.";
  if (
    (near(answer.number, -right) || (answer.figures >= limits.places && agrees(answer, -right)))
  ) return `Likely cause: ${data.sign}.`;
  const causes = [...suspects.values()].map(({ cause }) => cause).slice(0, MOST_CAUSES);
  if (suspects.size === 1) {
    const [{ slip }] = suspects.values();
    const [number, , , crowding] = slip;
    const blur = near(answer.number, number)
      ? Math.min(halfDigit(answer), exactBlur)
      : halfDigit(answer);
    if (Math.max(miss(slip), blur) * crowding <= limits.chance) {
      return `Likely cause: ${causes[0]}.`;
    }
    causes.push(data.coincidence);
  }
  return `Possible causes: ${causes.join("; or ")}.`;
}

judgeWith((answer, i) => {
  const question = data.questions[i];
  return isRight(answer, question)
    ? { right: true, words: "✓ Right." }
    : { right: false, words: `✗ Wrong. ${diagnosis(answer, question)}` };
});
