// The last script of the player's frame: it shows whatever the playground sends.

import { byId } from "../../autograd_lite/views/web/page.js";
import { mount } from "../../autograd_lite/views/web/player.js";

byId("theme").hidden = true; // the frame follows the playground's
addEventListener("message", ({ source, data: sent }) => {
  if (source !== parent) return;
  byId("pictures").innerHTML = sent.pictures.join(""); // which the playground has sanitised
  mount(sent.content, [...byId("pictures").content.children]);
});
