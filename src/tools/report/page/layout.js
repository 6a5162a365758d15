// Places the children of one open group with dagre, so that no layout has more than one group's.
"use strict";

/** Dagre makes a node for each row that an edge crosses. Edges beyond this many are not routed. */
const maxCrossedRows = 3000;
const groupMargin = 12;

/** The edges for dagre to route, shortest first, and the others. */
function splitEdges(edges) {
  const place = (end) => ({ entry: -1, exit: Infinity })[end] ?? end;
  const rows = new Map();
  const rowOf = (end) => rows.get(end) ?? 0;
  for (const { v, w } of edges.toSorted((a, b) => place(a.v) - place(b.v)))
    if (place(v) < place(w)) rows.set(w, Math.max(rowOf(w), rowOf(v) + 1));
  const lengthOf = ({ v, w }) => Math.abs(rowOf(w) - rowOf(v));
  const [routed, straight] = [[], []];
  let crossed = 0;
  for (const edge of edges.toSorted((a, b) => lengthOf(a) - lengthOf(b))) {
    crossed += lengthOf(edge);
    (crossed <= maxCrossedRows ? routed : straight).push(edge);
  }
  return [routed, straight];
}

/**
 * sizes: each child's {width, height, kernel}. Children of one kernel are kept together.
 * labelOf: an edge's {text, width}, or null.
 * Returns {width, height} and the top left corners of `boxes`, `kernels` and `doors`, with `edges`.
 */
function placeChildren(group, sizes, labelOf) {
  const edges = [...group.edges.values()];
  const boxes = sizes.map(({ width, height }, index) => ({ v: `${index}`, width, height }));
  const doors = ["entry", "exit"]
    .filter((door) => edges.some(({ v, w }) => v === door || w === door))
    .map((v) => ({ v, width: 6, height: 6 }));
  const kernels = [];
  for (const [kernel, members] of indexBy(boxes, (box) => [sizes[box.v].kernel])) {
    if (!kernel || members.length < 2) continue;
    kernels.push({ v: `kernel ${kernel.number}`, kernel });
    for (const box of members) box.parent = kernels.at(-1).v;
  }

  const [routed, straight] = splitEdges(edges).map((part) =>
    part.map((edge) => ({ v: `${edge.v}`, w: `${edge.w}`, tensors: edge.tensors })),
  );
  const isInner = ({ v, w }) => v !== "entry" && w !== "exit";
  for (const edge of routed) {
    const label = isInner(edge) && labelOf(edge);
    if (label) Object.assign(edge, label, { height: 10, labeloffset: 4 });
  }
  // Edges that are not drawn keep the doors above and below all the children.
  const [starts, ends] = ["v", "w"].map((end) => new Set(routed.map((edge) => edge[end])));
  const props = doors.flatMap(({ v: door }) =>
    boxes
      .filter(({ v }) => !(door === "entry" ? ends : starts).has(v))
      .map(({ v }) => (door === "entry" ? { v: door, w: v } : { v, w: door })),
  );
  const all = [...boxes, ...doors, ...kernels];
  const spacing = { nodesep: 16, edgesep: 10, ranksep: kernels.length ? 8 : 20 };
  // Children with no edge between them stand in a column, and not in one long row.
  dagre.layout(all, [...routed, ...props], { ...spacing, rankdir: edges.length ? "TB" : "LR" }, {});

  const named = new Map(all.map((box) => [box.v, box]));
  for (const edge of straight) {
    const [from, to] = [named.get(edge.v), named.get(edge.w)];
    edge.points = [
      { x: from.x, y: from.y + from.height / 2 },
      { x: to.x, y: to.y - to.height / 2 },
    ];
  }
  const lines = [...routed, ...straight];
  const things = [...all, ...routed.filter((edge) => edge.text)];
  for (const thing of things) {
    thing.x -= thing.width / 2;
    thing.y -= thing.height / 2;
  }
  const spots = [...things, ...new Set(lines.flatMap((edge) => edge.points))];
  const [left, top] = [least(spots, (spot) => spot.x), least(spots, (spot) => spot.y)];
  for (const spot of spots) {
    spot.x += groupMargin - left;
    spot.y += groupMargin - top;
  }
  return {
    width: greatest(spots, (spot) => spot.x + (spot.width ?? 0), 0) + groupMargin,
    height: greatest(spots, (spot) => spot.y + (spot.height ?? 0), 0) + groupMargin,
    boxes,
    doors,
    kernels,
    edges: lines,
  };
}

/** A smooth line that starts and ends at the outer points, and passes near the others. */
function curveThrough(points) {
  const at = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const bends = points.slice(1, -1).map((point, index) => {
    const next = points[index + 2];
    const middle = { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${at(point)} ${at(index + 3 === points.length ? next : middle)}`;
  });
  return `M${at(points[0])}${bends.join("") || `L${at(points[1])}`}`;
}
