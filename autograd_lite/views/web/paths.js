// The paths of a chosen node: their list, and which links they use. Python wrote every number.

import { element } from "./page.js";

/** The links on any path from a node. Each of `links` is [source, node], and they are in order. */
export function linksFrom(id, links) {
  const reached = new Set([id]);
  return links.flatMap(([source, node], link) => {
    if (!reached.has(source)) return [];
    reached.add(node);
    return [link];
  });
}

/** The links of one listed path, from the node to the root. */
export function linksAlong(trail, trails) {
  const links = [];
  for (let at = trail; at !== null; at = trails[at][1]) links.push(trails[at][0]);
  return links;
}

/** The heading, the notes, and a row for each path. A click on a row calls `pick`. */
export function pathList({ heading, lines, paths }, pick, close) {
  const rows = paths.map(([share, bar, route, product, trail], place) => {
    const cells = [
      element("span", { className: "share", style: `--bar: ${bar}%` }, share),
      element("span", { className: "route" }, route),
      element("span", { className: "product" }, product),
    ];
    const row = trail === undefined
      ? element("div", {}, ...cells)
      : element("button", { onclick: () => pick(place) }, ...cells);
    return element("li", {}, row);
  });
  return [
    element("button", { id: "close", title: "Esc", onclick: close }, "Close"),
    element("h2", {}, heading),
    ...lines.map((line) => element("p", {}, line)),
    element("ol", {}, ...rows),
  ];
}
