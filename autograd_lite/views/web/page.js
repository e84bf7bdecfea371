// What all pages share: their data, small helpers, and the light and dark themes.

export const byId = (id) => document.getElementById(id);

/** What Python passed to `pages.page`. */
export const data = JSON.parse(byId("data").textContent);

/** A new element. Strings among its children stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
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
