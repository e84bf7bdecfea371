// The player: one `state`, and `render` to make the page show it. It computes no derivative.
// player/page.py describes `content`.

import { listenForKeys } from "./keys.js";
import { homesOf, nodeUnder } from "./nodes.js";
import { byId, data, element, switchTheme } from "./page.js";
import { linksFrom, pathList } from "./paths.js";
import { Frames } from "./frames.js";
import { SMALLEST_TEXT, Viewport } from "./viewport.js";

const SECONDS_A_STEP = 2;
const SMALL_TEXT = 7.5; // px
const ZOOM_FACTOR = 1.3;
const RESERVED = 0.36; // at most this much of the screen is kept free for captions to come

let content; // what Python has worked out
let pictures; // for each view, its <svg>, the way to find its parts by id, and its frames
// `position` counts the forward steps too, even while they are skipped. `path` is a list of links.
let state;
let bookmark = null; // where the last change of level started, if no step was taken since
let followed = null;
let timer = null;

const stage = byId("stage");
const viewport = new Viewport(stage, ({ fits }) => {
  byId("zoom").textContent = fits ? "Zoom" : "Fit";
  byId("words").classList.toggle("repeats-ends", !fits);
});

const view = () => content.views[state.view];
const current = () => pictures[state.view];
const slide = () => view().slides[state.slide];
const pass = (index = state.view) => content.passes[content.views[index].passes][state.slide];
const lists = () => content.lists[slide().lists];
const first = () => (state.forward ? 0 : pass().turn);
const last = () => pass().steps.length;

// ---- Showing the state

function render() {
  state.position = Math.max(first(), Math.min(last(), state.position));
  if (!lists().nodes[state.node]) state.node = state.path = null;
  current().frames.seek(slide().changes, state.hide ? state.position : last());
  renderControls();
  renderWords();
  renderCode();
  renderLight();
}

function renderControls() {
  const [done, count] = [state.position - first(), last() - first()];
  Object.assign(byId("position"), {
    max: count,
    value: done,
    ariaValueText: `${done} of ${count}`,
  });
  byId("back").ariaDisabled = done === 0;
  byId("next").ariaDisabled = done === count;
  byId("forward").checked = state.forward;
  byId("hide").checked = state.hide;
  byId("node").value = state.node ?? "";
  byId("slide").value = state.slide;
  byId("slide").ariaValueText = byId("slide-title").value = content.titles[state.slide];
}

/** The browser's history keeps the state over a reload. */
function remember() {
  try {
    if (self === top) history.replaceState(state, "");
  } catch {
    // Safari allows only so many of these in a few seconds.
  }
}

/** The values at the two ends of a step's edge, for when the picture has no room to show both. */
function endsOf(position) {
  const ends = content.shared[pass().ends][position - 1].map((id) => lists().nodes[id]);
  const values = ends.filter(Boolean).map(({ symbol, value }) => `${symbol} = ${value}`);
  return element("span", { className: "ends" }, values.join(", "));
}

function caption(position) {
  const { openings, steps, notes } = pass();
  const line = (...children) => element("div", {}, ...children);
  if (position === first()) {
    const legend = element("div", { className: "legend" }, view().legend.join(" "));
    return [...[...openings[Number(state.forward)], ...notes].map((text) => line(text)), legend];
  }
  const [route, ...equations] = steps[position - 1];
  const heading = line(`Step ${position - first()} of ${last() - first()}: ${route}`);
  const lines = [heading, endsOf(position)];
  // Equations of one kind share a line, as far as it goes.
  equations.forEach(([about, text], index) => {
    if (about === equations[index - 1]?.[0]) {
      lines.at(-1).lastChild.append(";");
      lines.at(-1).append(" ", element("span", { className: "further" }, text));
    } else {
      lines.push(
        line(element("span", { className: "about" }, `${about}: `), element("span", {}, text)),
      );
    }
  });
  return [...lines, ...notes.map((note) => line(note))];
}

function listOfPaths(about) {
  const turns = content.shared[slide().turns][state.node];
  const [value, gradient] = turns.map((turn) => !state.hide || turn <= state.position);
  return pathList(about, lists().trails, { value, gradient }, pickPath, () => choose(null));
}

function renderWords() {
  const about = lists().nodes[state.node];
  byId("caption").hidden = byId("legend").hidden = Boolean(about);
  // The whole picture matters more than its numbers in a notebook's cell, and under a list of paths.
  viewport.smallestText = about || self !== top ? SMALL_TEXT : SMALLEST_TEXT;
  byId("caption").replaceChildren(...caption(state.position));
  if (byId("paths").contains(document.activeElement)) stage.focus();
  byId("paths").hidden = !about;
  byId("paths").replaceChildren(...(about ? listOfPaths(about) : []));
  byId("caption").classList.remove("tight");
  byId("caption").classList.toggle("tight", document.documentElement.scrollHeight > innerHeight);
}

/** Light the lines that made the step's nodes, and bring the last into view. */
function renderCode() {
  const hasBegun = state.position > first() && !state.node;
  const lit = hasBegun ? content.shared[pass().lines][state.position - 1] : [];
  const box = byId("code");
  [...box.children].forEach((line, index) => {
    line.ariaCurrent = line.classList.toggle("lit", lit.includes(index)) ? "step" : null;
  });
  const line = box.children[lit.at(-1)];
  if (line) box.scrollTop = line.offsetTop - (box.clientHeight - line.offsetHeight) / 2;
}

/** What the step is about, the most important first: its label or row, its ends, its wires. */
function partsOfStep({ svg, find }) {
  if (state.position === first()) return [];
  const parts = content.shared[slide().lit][state.position].map(find);
  const ends = content.shared[pass().ends][state.position - 1].flatMap((id) => homesOf(id, svg));
  const isWire = (part) => part.matches(".wire");
  return [...parts.filter((part) => !isWire(part)), ...ends, ...parts.filter(isWire)];
}

/** What lies on the picked path of the chosen node, or on any of its paths. */
function partsOfPaths({ svg, find }) {
  const links = content.shared[lists().links];
  const used = state.path ?? linksFrom(state.node, links);
  const nodes = new Set([state.node, ...used.map((link) => links[link][1])]);
  const ids = new Set(used.flatMap((link) => content.shared[slide().parts][link]));
  return [...[...nodes].flatMap((id) => homesOf(id, svg)), ...[...ids].map(find)];
}

function renderLight() {
  const { svg, find } = current();
  const lit = (state.node ? partsOfPaths : partsOfStep)(current());
  const classes = { lit, chosen: homesOf(state.node, svg), marked: slide().marked.map(find) };
  for (const [name, parts] of Object.entries(classes)) {
    svg.querySelectorAll(`.${name}`).forEach((part) => part.classList.remove(name));
    parts.forEach((part) => part.classList.add(name));
  }
  for (const row of byId("paths").querySelectorAll("li > button")) {
    row.ariaPressed = row.value === String(state.path);
  }
  remember();
  // The reader may have moved the picture, to watch a number as the slider goes.
  const subject = String([state.view, state.position, state.node, state.path]);
  if (subject === followed) return;
  followed = subject;
  const start = (state.forward && content.shared[pass().covers][0]?.[0]) || pass().root;
  viewport.follow(lit.length ? lit : homesOf(start, svg));
}

/** Keep room for the longest captions, so that the picture holds still from step to step. */
function reserveRoom() {
  const box = byId("caption");
  const size = (step) => step.flat().join("").length + 40 * step.length;
  const steps = pass().steps.map((step, index) => [size(step), index + 1]).slice(first());
  Object.assign(box, { hidden: false, style: "", className: "" });
  const heights = steps.sort(([a], [b]) => b - a).slice(0, 8).map(([, position]) => {
    box.replaceChildren(...caption(position));
    return box.getBoundingClientRect().height;
  });
  box.style.minHeight = `${Math.min(Math.max(0, ...heights), RESERVED * innerHeight)}px`;
}

/** After a change of level: its picture, legend and menus. */
function renderView() {
  const { picture, legend, wide } = view();
  document.body.classList.toggle("wide-picture", wide);
  stage.replaceChildren(current().svg);
  for (const button of byId("levels").children) button.ariaPressed = button.value === picture;
  const strides = content.views.flatMap((other, index) =>
    other.picture === picture ? [new Option(`Step by ${other.stride}`, index)] : []
  );
  byId("stride").replaceChildren(...strides);
  Object.assign(byId("stride"), { value: state.view, hidden: strides.length < 2 });
  const names = content.shared[slide().nodes].map((id) => new Option(lists().nodes[id].name, id));
  byId("node").replaceChildren(new Option("Paths of…", ""), ...names);
  byId("legend").replaceChildren(element("span", {}, legend.join(" ")));
  byId("long-legend").replaceChildren(...legend.map((line) => element("li", {}, line)));
  viewport.adopt();
  reserveRoom();
  followed = null;
  render();
}

// ---- Changing it

function update(changes) {
  Object.assign(state, changes);
  render();
}

function pause() {
  timer = clearInterval(timer);
  byId("play").textContent = "Play";
}

function stepTo(position) {
  bookmark = null;
  update({ position, node: null, path: null });
}

function go(position) {
  pause();
  stepTo(position);
}

function play() {
  if (timer) return pause();
  const advance = () => {
    stepTo(state.position === last() ? first() : state.position + 1);
    if (state.position === last()) pause();
  };
  timer = setInterval(advance, 1000 * SECONDS_A_STEP);
  byId("play").textContent = "Pause";
  advance();
}

function choose(node) {
  pause();
  update({ node, path: null });
}

function pickPath(links) {
  state.path = String(links) === String(state.path) ? null : links;
  renderLight();
}

/** The position in another pass: after the steps that are done, and the one that is under way. */
function positionLike(position, from, to) {
  if (from === to) return position;
  const isForward = position < from.turn;
  const part = ({ covers, turn }) =>
    isForward ? content.shared[covers].slice(0, turn) : content.shared[covers].slice(turn);
  const taken = isForward ? position : position - from.turn;
  const begun = new Set(part(from).slice(0, taken).flat());
  const waiting = new Set(part(from).slice(taken).flat());
  const steps = part(to);
  const next = steps.findIndex((ids) => ids.some((id) => waiting.has(id)));
  const count = next < 0 ? steps.length : next + steps[next].some((id) => begun.has(id));
  return (isForward ? 0 : to.turn) + (taken ? count : 0);
}

function setView(index) {
  if (index < 0) return;
  bookmark ??= { view: state.view, position: state.position };
  const position = positionLike(bookmark.position, pass(bookmark.view), pass(index));
  Object.assign(state, { view: index, position, path: null });
  renderView();
}

function setLevel(level) {
  const views = content.views.map(({ picture, stride }) => `${picture} ${stride}`);
  const own = views.indexOf(`${level} ${level}`);
  setView(own >= 0 ? own : content.views.findIndex(({ picture }) => picture === level));
}

function setSlide(index) {
  update({ slide: Math.max(0, Math.min(content.titles.length - 1, index)) });
}

function switchForward() {
  state.forward = !state.forward;
  state.hide ||= state.forward;
  reserveRoom();
  go(first());
}

const showOptions = (open) => (byId("more").ariaExpanded = open);

const actions = {
  next: () => go(state.position + 1),
  back: () => go(state.position - 1),
  play,
  forward: switchForward,
  hide: () => update({ hide: !state.hide }),
  zoom: () => (viewport.fits ? viewport.enlarge() : viewport.fit()),
  larger: () => viewport.zoom(ZOOM_FACTOR),
  smaller: () => viewport.zoom(1 / ZOOM_FACTOR),
  fill: () =>
    document.fullscreenElement
      ? document.exitFullscreen()
      : document.documentElement.requestFullscreen(),
  more: () => showOptions(byId("more").ariaExpanded === "false"),
  help: () => byId("guide").showModal(),
  shut: () => byId("guide").close(),
};

// Page Up and Page Down are what a presenter's clicker sends.
const keys = {
  arrowright: actions.next,
  pagedown: actions.next,
  arrowleft: actions.back,
  pageup: actions.back,
  home: () => go(first()),
  end: () => go(last()),
  " ": play,
  1: () => setLevel("edge"),
  2: () => setLevel("neuron"),
  3: () => setLevel("layer"),
  "[": () => setSlide(state.slide - 1),
  "]": () => setSlide(state.slide + 1),
  f: actions.forward,
  h: actions.hide,
  z: actions.zoom,
  "+": actions.larger,
  "=": actions.larger,
  "-": actions.smaller,
  d: switchTheme,
  "?": actions.help,
  escape: () => {
    showOptions(false);
    choose(null);
  },
};

// ---- Starting

/** Show a pass. If it has the same views as the last one, as with new numbers, keep the place. */
export function mount(newContent, svgs) {
  const outline = ({ views, passes, titles }) =>
    String([views.map((view) => view.picture + view.stride), passes[0][0].steps.length, titles]);
  const isAlike = content && outline(content) === outline(newContent);
  content = newContent;
  if (!isAlike) {
    const reloaded = history.state?.key === content.key ? history.state : {};
    state = { key: content.key, view: 0, slide: 0, node: null, ...content.start, ...reloaded };
  }
  bookmark = null;
  state.path = state.key === content.key ? state.path ?? null : null;
  pictures = svgs.map((svg) => {
    const parts = new Map([...svg.querySelectorAll("[id]")].map((part) => [part.id, part]));
    const find = (id) => parts.get(content.prefix + id);
    return { svg, find, frames: new Frames(find, content.shared) };
  });
  byId("code").replaceChildren(
    ...content.code.map(([value, text]) => element("li", { value }, text)),
  );
  byId("code").hidden = !content.code.length;
  const levels = new Set(content.views.map(({ picture }) => picture));
  for (const button of byId("levels").children) button.hidden = !levels.has(button.value);
  byId("levels").hidden = levels.size < 2;
  byId("slider").hidden = content.titles.length < 2;
  byId("slide").max = content.titles.length - 1;
  const longest = Math.max(...content.titles.map((title) => title.length));
  byId("slider").style = `--title-width: ${longest + 2}ch`;
  renderView();
}

for (const [id, action] of Object.entries(actions)) byId(id).onclick = () => void action();
for (const button of byId("levels").children) button.onclick = () => setLevel(button.value);
byId("fill").hidden = !document.fullscreenEnabled;
byId("position").oninput = ({ target }) => go(first() + target.valueAsNumber);
byId("slide").oninput = ({ target }) => setSlide(target.valueAsNumber);
byId("stride").onchange = ({ target }) => setView(Number(target.value));
byId("node").onchange = ({ target }) => choose(target.value);
stage.onclick = (event) => {
  const node = nodeUnder(event);
  choose(node === state.node ? null : node);
};
document.onclick = ({ target }) => void (target.closest("#more, #options") || showOptions(false));
listenForKeys(keys, stage);
addEventListener("resize", () => {
  if (!content) return;
  reserveRoom();
  render();
});
if (data) mount(data, [...byId("pictures").content.children]);
