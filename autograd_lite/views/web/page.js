// What all pages share: their data, small helpers, and the light and dark themes.

export const byId = (id) => document.getElementById(id);

/** What Python passed to `pages.page`. */
export const data = JSON.parse(byId("data").textContent);

const LEVELS = { "\ufffa": -1, "\ufffb": 0, "\ufff9": 1 }; // the marks of pictures/picture.py

/** Split a text at its scripts. Each piece is raised (−1), level (0) or lowered (1). */
export const runsOf = (text) =>
  `\ufffb${text}`.split(/(?=[\ufff9-\ufffb])/).filter((run) => run.length > 1)
    .map((run) => [LEVELS[run[0]], run.slice(1)]);

const withScripts = (text) =>
  runsOf(text).map(([level, run]) => (level ? element(level > 0 ? "sub" : "sup", {}, run) : run));

/** A new element. Strings among its children stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flatMap((x) => (typeof x === "string" ? withScripts(x) : x)));
  return made;
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let chosenTheme = document.documentElement.dataset.theme;

const isDark = () => (chosenTheme ? chosenTheme === "dark" : systemIsDark.matches);

function applyTheme() {
  document.documentElement.classList.toggle("dark", isDark());
  if (byId("theme")) byId("theme").textContent = isDark() ? "Light" : "Dark";
}

export function switchTheme() {
  chosenTheme = isDark() ? "light" : "dark";
  applyTheme();
}

systemIsDark.addEventListener("change", applyTheme);
byId("theme")?.addEventListener("click", switchTheme);
applyTheme();
