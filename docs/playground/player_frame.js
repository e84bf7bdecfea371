// The last script of the player's frame. It is the other end of steps.js.

import { byId, switchTheme } from "../../autograd_lite/views/web/page.js";
import { mount } from "../../autograd_lite/views/web/player.js";

byId("theme").hidden = true;

addEventListener("message", ({ source, data: sent }) => {
  if (source !== parent) return;
  if (sent.isDark !== document.documentElement.classList.contains("dark")) switchTheme();
  if (!sent.content) return;
  byId("code").style.display = sent.showsCode ? "" : "none";
  byId("pictures").innerHTML = sent.pictures.join(""); // which steps.js has sanitised
  mount(sent.content, [...byId("pictures").content.children]);
});

new MutationObserver(() => {
  parent.postMessage([...byId("code").querySelectorAll(".lit")].map((line) => line.value), "*");
}).observe(byId("code"), { subtree: true, childList: true, attributeFilter: ["class"] });
