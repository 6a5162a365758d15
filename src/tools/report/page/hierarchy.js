// Folds a model's nodes into a tree of modules, repeated blocks and stretches, with their edges.
"use strict";

/** A group with more children is cut into stretches, since the layout's time grows fast. */
const maxChildren = 200;
const stretchLength = 100;
const leastGlue = 8;
/** Inputs or outputs whose names differ only in their numbers fold together from this many. */
const leastPortGroup = 3;

const withoutNumbers = (name) => name.replace(/\d+/g, "#");

function commonStart(paths) {
  const [first, ...others] = paths;
  const end = first.findIndex((part, index) => others.some((path) => path[index] !== part));
  return end < 0 ? first : first.slice(0, end);
}

/** "encoder.layer.0.attention" is encoder, layer.0, attention. Null if the node does not say. */
function statedPathOf({ module, name }) {
  if (module) return module.split(/\.(?!\d)/);
  // TensorFlow's names are paths too.
  return name.includes("/") ? name.split(";")[0].split("/").slice(0, -1).filter(Boolean) : null;
}

/** A node that does not say where it belongs goes in the module that has its neighbours. */
function findPaths(nodes, { makers, readers }) {
  const paths = new Map(nodes.map((node) => [node, statedPathOf(node)]));
  const spread = (order, neighboursOf) => {
    const reach = new Map();
    for (const node of order) {
      const around = neighboursOf(node)
        .map((other) => reach.get(other))
        .filter(Boolean);
      reach.set(node, paths.get(node) ?? (around.length ? commonStart(around) : null));
    }
    return reach;
  };
  const before = spread(nodes, (node) => node.inputs.flatMap((name) => makers.get(name) ?? []));
  const after = spread(nodes.toReversed(), (node) =>
    node.outputs.flatMap((name) => readers.get(name) ?? []),
  );
  for (const node of nodes) {
    const sides = [before.get(node) ?? (node.is_constant ? null : []), after.get(node) ?? []];
    paths.set(node, paths.get(node) ?? commonStart(sides.filter(Boolean)));
  }

  // A branch or a loop is a group of its own. Its node comes after those that are in it.
  const flows = new Map(nodes.map((node) => [node.position, node]));
  const hasInside = new Set(nodes.map((node) => flows.get(node.within)));
  for (const node of nodes.toReversed()) {
    const outer = paths.get(flows.get(node.within)) ?? [];
    const own = paths.get(node);
    const path = [...outer, ...own.slice(commonStart([own, outer]).length)];
    paths.set(node, hasInside.has(node) ? [...path, node.name.split("/").at(-1)] : path);
  }
  return paths;
}

function portsOf(ports, op) {
  const alike = indexBy(ports, ({ name }) => [withoutNumbers(name)]);
  return ports.map(({ name, type }) => ({
    name,
    op,
    type,
    isPort: true,
    path: alike.get(withoutNumbers(name)).length < leastPortGroup ? [] : [withoutNumbers(name)],
    inputs: op === "output" ? [name] : [],
    outputs: op === "input" ? [name] : [],
    steps: [],
    errors: [],
  }));
}

/** `order` is that of its last node, since exporters hoist constants to the start. */
function groupOf(kind, label, key, children) {
  const nodes = children.flatMap((child) => child.nodes);
  const order = greatest(children, (child) => child.order);
  const shape = children.map((child) => child.shape).join();
  return { kind, label, key, children, nodes, order, shape: `(${shape})` };
}

/** Cuts the items into runs, in each of which all are `alike` the first. */
function runsOf(items, alike) {
  const runs = [];
  for (const item of items) {
    if (runs.length && alike(runs.at(-1)[0], item)) runs.at(-1).push(item);
    else runs.push([item]);
  }
  return runs;
}

/** Neighbours with the same ops, whose names differ only in their numbers, become one repeat. */
function foldRepeats(items) {
  const alike = (a, b) =>
    a.kind === "module" &&
    b.kind === "module" &&
    a.shape === b.shape &&
    withoutNumbers(a.label) === withoutNumbers(b.label);
  return runsOf(items, alike).map((run) =>
    run.length === 1
      ? run[0]
      : groupOf("repeat", `${run[0].label} to ${run.at(-1).label}`, `${run[0].key}*`, run),
  );
}

function stretchOf(items, key) {
  return groupOf("stretch", `from ${items[0].label || items[0].nodes[0].name}`, key, items);
}

/** The few nodes that a large module has of its own, as to make a mask, would hide its outline. */
function foldGlue(items, key) {
  const total = sum(items, (item) => item.nodes.length);
  const isGlue = ({ length }) => length >= leastGlue && 3 * length < total && length <= maxChildren;
  return runsOf(items, (a, b) => a.kind === "node" && b.kind === "node").flatMap((run, index) =>
    isGlue(run) ? stretchOf(run, `${key}(${index})`) : run,
  );
}

function cutIntoStretches(items, key) {
  if (items.length <= maxChildren) return items;
  const length = Math.max(stretchLength, Math.ceil(items.length / stretchLength));
  const isLoose = (item) => item.nodes[0].isPort;
  const ports = items.filter(isLoose);
  const kept = ports.length <= stretchLength ? new Set(ports) : new Set();
  const others = items.filter((item) => !kept.has(item));
  const stretches = [];
  for (let start = 0; start < others.length; start += length) {
    const part = others.slice(start, start + length);
    const own = `${key}[${start}]`;
    stretches.push(stretchOf(cutIntoStretches(part, own), own));
  }
  return [...kept, ...stretches].sort((a, b) => a.order - b.order);
}

/** The children of the module whose path the leaves share up to `depth`. */
function childrenAt(leaves, depth, key) {
  const items = [];
  for (const [part, members] of indexBy(leaves, (leaf) => [leaf.path[depth]])) {
    if (part === undefined) {
      for (const leaf of members) items.push(leaf);
      continue;
    }
    const own = `${key}/${part}`;
    const children = childrenAt(members, depth + 1, own);
    // A module around a single thing only lends it its name.
    const item = children.length === 1 ? children[0] : groupOf("module", "", own, children);
    item.label = item.label ? `${part}.${item.label}` : part;
    items.push(item);
  }
  items.sort((a, b) => a.order - b.order);
  return cutIntoStretches(foldGlue(foldRepeats(items), key), key);
}

function linkParents(group, depth) {
  group.edges = new Map();
  for (const [index, child] of group.children.entries()) {
    Object.assign(child, { parent: group, index, depth });
    if (child.children) linkParents(child, depth + 1);
  }
}

/** An edge between groups also leaves the one by its "exit", and comes into the other's "entry". */
function addEdge(from, to, tensor) {
  const add = (group, v, w) => {
    const key = `${v} ${w}`;
    if (!group.edges.has(key)) group.edges.set(key, { v, w, tensors: new Set() });
    group.edges.get(key).tensors.add(tensor);
  };
  while (from.parent !== to.parent) {
    if (from.depth >= to.depth) {
      add(from.parent, from.index, "exit");
      from = from.parent;
    } else {
      add(to.parent, "entry", to.index);
      to = to.parent;
    }
  }
  if (from !== to) add(from.parent, from.index, to.index);
}

/**
 * The root of the tree. Each item has `kind`, `label` and `nodes`; a group has `key`, `children`
 * and `edges`. The root's `leaves` has the item of each node that `isDrawn`.
 */
function foldModel(model, isDrawn) {
  const paths = findPaths(model.nodes, model);
  const drawn = [
    ...portsOf(model.inputs, "input"),
    ...model.nodes.filter(isDrawn),
    ...portsOf(model.outputs, "output"),
  ];
  const leaves = drawn.map((node, order) => ({
    kind: node.isPort ? "port" : "node",
    label: "",
    nodes: [node],
    path: node.path ?? paths.get(node),
    order,
    shape: node.op,
  }));
  const root = groupOf("module", "", "", childrenAt(leaves, 0, ""));
  linkParents(root, 0);
  root.leaves = new Map(leaves.map((leaf) => [leaf.nodes[0], leaf]));
  const makers = indexBy(leaves, (leaf) => leaf.nodes[0].outputs);
  for (const leaf of leaves)
    for (const tensor of [...leaf.nodes[0].inputs, ...(leaf.nodes[0].yields ?? [])])
      for (const maker of makers.get(tensor) ?? []) addEdge(maker, leaf, tensor);
  return root;
}
