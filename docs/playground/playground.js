// The playground: the user's `work`, Python's last good `answer` to it, and the controls between.
// It computes no derivative. session.py describes the answers, and build.py describes `data`.

import { homesOf, nodeUnder } from "../../autograd_lite/views/web/nodes.js";
import { byId, data, element } from "../../autograd_lite/views/web/page.js";
import { Viewport } from "../../autograd_lite/views/web/viewport.js";
import { showCurve } from "./curve.js";
import { Editor } from "./editor.js";
import { fragmentOf, workFrom, workIn } from "./link.js";
import { Python } from "./python.js";
import { sanitised } from "./sanitise.js";
import { Sliders } from "./sliders.js";
import { Steps } from "./steps.js";

const TYPING_PAUSE = 350; // ms from the last key to a run
const PATIENCE = 700; // ms from the start of a run to the offer to stop it
const SAVE_DELAY = 150; // ms; Safari allows 100 changes of address in 10 s
const STEP_TIME = 40; // ms at least for a step of descent, so that the eye can follow
const NOTICE_TIME = 6000; // ms
const MANY_STEPS = 50;
const STORAGE_KEY = `autograd_lite playground ${location.pathname}`;
const HINTS = {
  formula:
    "The last line is differentiated. A new name is an input: it starts at 1, or as in x = 2.",
  python: "The last Value is differentiated, and each node is named after its variable.",
};

let work; // see link.js
let trusted; // whether the code is the user's own, or has had their click
let ranLink = false; // whether it came from a link, and so may have tampered with Python
let answer = null;
let starts = new Map(); // by key, the number that the code gave each leaf when it last ran
let losses = []; // since the numbers were last set by hand
let stepsLeft = 0;
let stepping = false; // whether the player is shown in place of the picture
let running = null; // the question that Python is working on
let wanted = false; // whether the work has changed since that question
let edited = false; // whether the code has changed since it last ran well
let loading = false;
const timers = {};

const editor = new Editor(edit);
const sliders = new Sliders(setNumber, (key, moves) => setMoves([key], moves));
const steps = new Steps((lines) => editor.light(lines));
const python = new Python(data.downloads, (text, done) => {
  loading = Boolean(text);
  showStatus(text, done);
});
const viewport = new Viewport(byId("picture"), ({ fits }) => {
  byId("zoom").textContent = fits ? "Zoom" : "Fit";
});
viewport.smallestText = 0; // the whole graph answers a slider, so it opens whole

const lessonOf = ({ language, code }) =>
  data.lessons.find((lesson) => lesson.language === language && lesson.code === code);
const narrow = matchMedia("(width < 800px)"); // as in playground.css
const screenKind = () => (narrow.matches ? "narrow" : "wide");
const mayRun = () => trusted || work.language === "formula"; // a formula is parsed, never executed
const moves = ({ key, parameter }) => work.moves[key] ?? parameter;

/** Call `action` after a delay, in place of whatever waits under the same name. */
function later(name, action, delay) {
  clearTimeout(timers[name]);
  timers[name] = setTimeout(action, delay);
}

// ---- Showing

function showWork() {
  const lesson = lessonOf(work);
  for (const button of byId("lessons").children) {
    button.ariaPressed = button.textContent === lesson?.title;
  }
  for (const button of byId("languages").children) {
    button.ariaPressed = button.value === work.language;
  }
  byId("lesson-text").textContent = lesson?.text ?? "Your own graph. Copy its link to share it.";
  byId("hint").textContent = HINTS[work.language];
  byId("consent").hidden = mayRun();
}

const showBusy = (isBusy) => (byId("view").ariaBusy = isBusy);

function showStatus(text, done) {
  byId("status").hidden = !text;
  byId("status-text").textContent = text;
  if (done === undefined) byId("progress").removeAttribute("value");
  else byId("progress").value = done;
}

function notify(text) {
  byId("notice").textContent = text;
  later("notice", () => (byId("notice").textContent = ""), NOTICE_TIME);
}

function showError(error) {
  editor.showError(error);
  document.body.classList.toggle("stale", Boolean(error));
  if (error) setStepsLeft(0);
}

function showLeaves() {
  const leaves = (answer?.leaves ?? []).map((leaf) => {
    return { ...leaf, number: work.numbers[leaf.key] ?? leaf.number, moves: moves(leaf) };
  });
  sliders.show(leaves, answer?.root.name ?? "");
}

/** Show a reply that has a picture. It raises if the reply is not what session.py would send. */
function showAnswer(reply) {
  showPicture(sanitised(reply.picture));
  answer = reply;
  for (const { key, start } of reply.leaves) starts.set(key, start);
  showLeaves();
  lightFocusedLeaf();
  losses[Math.max(0, losses.length - 1)] = reply.root.number;
  showCurve(reply.root.name, losses);
  if (reply.player && stepping) showPlayer(reply.player);
}

/** A picture in the same layout as the last one keeps the zoom and the scrolled place. */
function showPicture(svg) {
  const shown = byId("picture").firstChild;
  if (shown?.getAttribute("viewBox") === svg.getAttribute("viewBox")) {
    shown.ariaLabel = svg.ariaLabel;
    return shown.replaceChildren(...svg.children);
  }
  byId("picture").replaceChildren(svg);
  viewport.adopt();
}

function lightFocusedLeaf() {
  const [picture, focused] = [byId("picture"), sliders.focused];
  const leaf = answer?.leaves.find(({ key }) => key === focused);
  for (const part of picture.querySelectorAll(".lit")) part.classList.remove("lit");
  for (const part of leaf ? homesOf(leaf.node, picture) : []) part.classList.add("lit");
}

/** On a wide screen the editor is beside the player, so its own line is lit. */
function showPlayer(player) {
  const wasHidden = byId("player").hidden;
  showMode();
  if (wasHidden && narrow.matches) scrollTo(0, document.querySelector("main").offsetTop);
  steps.show(player, narrow.matches).then(() => {
    if (byId("modes").contains(document.activeElement)) byId("player").focus(); // for its keys
  });
}

function showMode(hasPlayer = true) {
  for (const button of byId("modes").children) {
    button.ariaPressed = (button.value === "steps") === stepping;
  }
  const showsPlayer = stepping && hasPlayer;
  document.body.classList.toggle("stepping", showsPlayer);
  byId("player").hidden = !showsPlayer;
  byId("picture").hidden = byId("picture-tools").hidden = showsPlayer;
}

// ---- Running

/** Have Python run the work. Changes that come while it is busy are run together afterwards. */
async function run() {
  clearTimeout(timers.typing);
  wanted = true;
  showBusy(true);
  while (wanted && !running && mayRun()) {
    wanted = false;
    const { language, code, numbers, detail } = work;
    const question = { language, code, numbers, detail, screen: screenKind(), steps: stepping };
    const asked = running = { work, code };
    later("patience", offerToStop, PATIENCE);
    const reply = await python.ask(question);
    clearTimeout(timers.patience);
    if (document.activeElement === byId("stop")) byId("run").focus();
    byId("stop").hidden = true;
    running = null;
    if (asked.work === work && asked.code === work.code) receive(reply);
  }
  showBusy(Boolean(running || stepsLeft));
}

function offerToStop() {
  byId("stop").hidden = loading;
  if (loading) later("patience", offerToStop, PATIENCE);
  else showStatus("Running…");
}

function receive(reply) {
  byId("output").textContent = reply.output ?? "";
  byId("output").hidden = !reply.output;
  if (reply.crash) {
    wanted = false;
    return showError({ message: `${reply.crash} Your code is kept: edit it, or press Run.` });
  }
  if (reply.error) return showError(reply.error);
  try {
    if (forgetEditedNumbers(reply.leaves)) return void (wanted = true);
    showAnswer(reply);
    showError(null);
  } catch (error) {
    answer = null;
    return showError({ message: `The code has spoilt Python's reply. ${error.message}` });
  }
  if (stepsLeft && !wanted) later("descent", descend, STEP_TIME);
}

/** A number that is newly typed into the code wins over its slider. Return whether any did. */
function forgetEditedNumbers(leaves) {
  const retyped = leaves.filter(({ key, start }) => {
    return edited && key in work.numbers && (starts.get(key) ?? start) !== start;
  });
  edited = false;
  for (const { key } of retyped) delete work.numbers[key];
  if (retyped.length) save();
  return retyped.length > 0;
}

// ---- Changing the work

/** After a change by hand, descent stops and its curve starts again. */
function changed() {
  setStepsLeft(0);
  losses = [];
  save();
}

function edit(code) {
  // The lesson's text goes, but the editor must not move under the cursor.
  byId("lesson-text").style.minHeight = `${byId("lesson-text").offsetHeight}px`;
  work.code = code;
  edited = true;
  changed();
  showWork();
  showBusy(true);
  later("typing", rerun, TYPING_PAUSE);
}

/** Run the work, without waiting for code that seems not to end. */
function rerun() {
  if (!byId("stop").hidden) python.stop("Stopped.");
  showBusy(true);
  later("typing", run, 0); // once the run that was stopped has had its reply
}

function allow() {
  ranLink ||= !trusted;
  trusted = true;
  save();
  showWork();
  rerun();
}

function setNumber(key, number) {
  work.numbers[key] = number;
  changed();
  run();
}

function setMoves(keys, doesMove) {
  for (const key of keys) work.moves[key] = doesMove;
  save();
  showLeaves();
}

function setLanguage(language) {
  if (language === work.language) return;
  if (lessonOf(work)) return openLesson(data.lessons.find((other) => other.language === language));
  work = { ...work, language };
  edit(work.code);
}

function setStepping(isOn) {
  stepping = isOn;
  showMode(false); // the picture stays until the player has its data
  if (stepping) run();
}

function reset() {
  work = workFrom({ ...work, numbers: {} });
  changed();
  run();
}

// ---- Descending

function setStepsLeft(count) {
  clearTimeout(timers.descent);
  stepsLeft = count;
  showBusy(Boolean(running || count));
  byId("descend").textContent = count ? "Pause" : `${MANY_STEPS} steps`;
}

/** Steps that are asked for while Python is busy start when its answer is there. */
function startDescent(count) {
  if (!byId("rate").reportValidity() || !mayRun()) return;
  setStepsLeft(count);
  if (running) return;
  if (answer && !edited && !document.body.classList.contains("stale")) descend();
  else run();
}

function descend() {
  if (running || !stepsLeft) return;
  const moving = answer.leaves.filter(moves);
  const next = moving.map(({ key, number, gradient }) => {
    return [key, (number ?? NaN) - work.rate * (gradient ?? NaN)];
  });
  const obstacle = obstacleTo(moving, next);
  setStepsLeft(obstacle ? 0 : stepsLeft - 1);
  if (obstacle) return notify(obstacle);
  for (const [key, number] of next) work.numbers[key] = number;
  losses.push(null); // the answer fills it in
  save();
  run();
}

function obstacleTo(moving, next) {
  if (!moving.length) return "Tick the numbers that descent should move.";
  if (moving.every(({ gradient }) => gradient === 0)) {
    return "The gradient of every ticked number is 0, so descent moves nothing.";
  }
  if (!next.every(([, number]) => Number.isFinite(number))) {
    return "A gradient is infinite or undefined. Reset, and try a smaller rate or another start.";
  }
}

// ---- Opening, keeping and sharing

function open(opened, isTrusted) {
  if (ranLink) python.retire();
  ranLink = history.state?.ranLink ?? false;
  [work, trusted, answer, starts, losses, edited] = [opened, isTrusted, null, new Map(), [], false];
  const lesson = lessonOf(work);
  setStepsLeft(0);
  editor.code = work.code;
  byId("lesson-text").style.minHeight = "";
  byId("rate").value = work.rate;
  byId("detail").value = work.detail;
  byId("picture").replaceChildren();
  byId("output").hidden = true;
  sliders.clear();
  showCurve("", losses);
  showError(null);
  showWork();
  showMode(false);
  // Python takes seconds to load, so a lesson's first answer is part of the page.
  const isAtStart = !Object.keys(work.numbers).length && work.detail === lesson?.detail;
  if (isAtStart) showAnswer(lesson.answers[screenKind()]);
  python.start(); // also while a link waits for its click
  rerun();
}

/** The work that it replaces stays in the browser's history. */
function openLesson(lesson) {
  saveNow();
  history.pushState(null, "");
  open(workFrom(lesson), true);
  saveNow();
}

/** A link can set the address, but not the history's state: so that says who wrote the code. */
function openAddress() {
  cancelSave();
  const linked = workIn(location.hash);
  if (linked) return open(linked, history.state?.trusted === location.hash);
  if (location.hash) notify("This link is damaged, or was cut short. Ask for the whole of it.");
  const latest = workIn(unlessBlocked(() => localStorage.getItem(STORAGE_KEY)) ?? "");
  open(latest ?? workFrom(data.lessons[0]), true);
}

/** Use the browser's storage, unless the user has blocked it or it is full. */
function unlessBlocked(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

function save() {
  timers.save ??= setTimeout(saveNow, SAVE_DELAY);
}

function cancelSave() {
  clearTimeout(timers.save);
  timers.save = null;
}

/** Put the work in the address, and in storage for the next visit and for a reload. */
function saveNow() {
  cancelSave();
  const fragment = fragmentOf(work);
  const entry = [{ trusted: trusted && fragment, ranLink }, "", fragment];
  history.replaceState(...entry);
  unlessBlocked(() => sessionStorage.setItem(STORAGE_KEY, JSON.stringify(entry)));
  if (trusted) unlessBlocked(() => localStorage.setItem(STORAGE_KEY, fragment));
}

/** A reload goes to the address as it was before the page could save its last change. */
function restoreAfterReload() {
  const entry = unlessBlocked(() => JSON.parse(sessionStorage.getItem(STORAGE_KEY)));
  const [navigation] = performance.getEntriesByType("navigation");
  if (entry && navigation?.type === "reload") history.replaceState(...entry);
}

async function share() {
  saveNow();
  try {
    await navigator.clipboard.writeText(location.href);
    notify("Copied. The link holds your code and your numbers.");
  } catch { // there is a clipboard only over HTTPS
    notify("Copy the link from the address bar. It holds your code and your numbers.");
  }
}

function download() {
  if (!answer) return;
  const source = new XMLSerializer().serializeToString(sanitised(answer.picture));
  const href = URL.createObjectURL(new Blob([source], { type: "image/svg+xml" }));
  element("a", { href, download: "graph.svg" }).click();
  setTimeout(() => URL.revokeObjectURL(href), NOTICE_TIME);
}

// ---- Starting

const clicks = {
  run: allow,
  allow,
  stop: () => python.stop("Stopped."),
  share,
  download,
  reset,
  zoom: () => (viewport.fits ? viewport.enlarge() : viewport.fit()),
  "descend-once": () => startDescent(1),
  descend: () => (stepsLeft ? setStepsLeft(0) : startDescent(MANY_STEPS)),
};
for (const [id, action] of Object.entries(clicks)) byId(id).onclick = () => void action();
for (const button of byId("languages").children) button.onclick = () => setLanguage(button.value);
for (const button of byId("modes").children) {
  button.onclick = () => setStepping(button.value === "steps");
}
for (const lesson of data.lessons) {
  byId("lessons").append(element("button", { onclick: () => openLesson(lesson) }, lesson.title));
}
byId("all-move").onchange = ({ target }) => {
  setMoves(answer?.leaves.map(({ key }) => key) ?? [], target.checked);
};
byId("rate").oninput = ({ target }) => {
  if (target.validity.valid) work.rate = target.valueAsNumber;
  save();
};
byId("detail").onchange = ({ target }) => {
  work.detail = target.value;
  save();
  run();
};
byId("picture").onclick = (event) => {
  const id = nodeUnder(event);
  sliders.focus(answer?.leaves.find(({ node }) => node === id)?.key);
};
for (const kind of ["focusin", "focusout"]) byId("leaves").addEventListener(kind, lightFocusedLeaf);
document.onkeydown = ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) allow();
};
narrow.onchange = run;
addEventListener("popstate", openAddress);
addEventListener("beforeunload", () => void saveNow());
restoreAfterReload();
openAddress();
