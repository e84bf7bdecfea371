// The paths of a chosen node: their list, and which links they use. Python wrote every number.

import { element } from "./page.js";

const WAIT = "The numbers wait for their turn. Step on, or press H to stop hiding them.";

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
function linksAlong(trail, trails) {
  const links = [];
  for (let at = trail; at !== null; at = trails[at][1]) links.push(trails[at][0]);
  return links;
}

/**
 * The heading, the notes, and a row for each path. `known` says whether the node's `value` and its
 * `gradient` have had their turn. A click on a row calls `pick` with that path's links.
 */
export function pathList(about, trails, known, pick, close) {
  const { formula, value, derivative, gradient, source, reasons } = about;
  const paths = known.gradient ? about.paths : withoutNumbers(about.paths);
  const rows = paths.map(([share, bar, route, product, trail]) => {
    const cells = [
      element("span", { className: "share", style: `--bar: ${bar}%` }, share),
      element("span", { className: "route" }, route),
      element("span", { className: "product" }, product),
    ];
    if (trail === undefined) return element("li", {}, element("div", {}, ...cells));
    const links = linksAlong(trail, trails);
    const row = element("button", { value: String(links), onclick: () => pick(links) }, ...cells);
    return element("li", {}, row);
  });
  const lines = [
    `${formula} = ${known.value ? value : "?"}`,
    ...(known.gradient ? reasons : [WAIT]),
  ];
  return [
    element("button", { id: "close", title: "Esc", onclick: close }, "Close"),
    element("h2", {}, `${derivative} = ${known.gradient ? gradient : "?"}, ${source}`),
    ...lines.map((line) => element("p", {}, line)),
    element("ol", {}, ...rows),
  ];
}

/** The routes alone, in an order that does not tell which is largest. The sum of the rest is last. */
function withoutNumbers(paths) {
  const isRest = ({ 4: trail }) => trail === undefined;
  return paths.map(([, , route, , trail]) => ["", 0, route, "?", trail])
    .sort((a, b) => isRest(a) - isRest(b) || a[2].localeCompare(b[2]));
}
