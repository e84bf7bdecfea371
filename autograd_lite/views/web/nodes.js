// Which parts of a picture stand for which node. A heat map lists its patches' nodes, row by row.

/** The id of the node under a click: its card, its row, its number or its patch. */
export function nodeUnder({ target, clientX, clientY }) {
  if (!target.dataset.nodes) return target.closest("[data-node]")?.dataset.node;
  const { nodes, rows, columns } = gridOf(target);
  const { x, y, width, height } = target.getBoundingClientRect();
  const among = (count, part) => Math.max(0, Math.min(count - 1, Math.floor(count * part)));
  return nodes[
    among(rows, (clientY - y) / height) * columns + among(columns, (clientX - x) / width)
  ];
}

/** What shows a node most closely: its rows, or else its cards, or else its numbers or patches. */
export function homesOf(id, svg) {
  for (const kind of [".row", "g", "*"]) {
    const homes = svg.querySelectorAll(`${kind}[data-node="${id}"]`);
    if (homes.length) return [...homes];
  }
  return [...svg.querySelectorAll(`[data-nodes~="${id}"]`)].map((map) => outlinePatch(id, map));
}

/** A frame around one patch. It stays in the picture, and shows only while it is lit. */
function outlinePatch(id, map) {
  const { nodes, rows, columns } = gridOf(map);
  const place = nodes.indexOf(id);
  const [width, height] = [map.width.baseVal.value / columns, map.height.baseVal.value / rows];
  const x = map.x.baseVal.value + (place % columns) * width;
  const y = map.y.baseVal.value + Math.floor(place / columns) * height;
  const patch = document.createElementNS(map.namespaceURI, "rect");
  const attributes = { x, y, width, height, class: "patch", "data-node": id };
  for (const [name, value] of Object.entries(attributes)) patch.setAttribute(name, value);
  map.after(patch);
  return patch;
}

function gridOf(map) {
  const nodes = map.dataset.nodes.split(" ");
  const columns = Number(map.dataset.columns);
  return { nodes, rows: nodes.length / columns, columns };
}
