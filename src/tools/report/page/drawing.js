// Draws one model's tree as boxes and edges, and moves through it by mouse and keyboard.
"use strict";

const boxHeight = 38;
const headingHeight = 24;
const stripHeight = 16;
const longestLabel = 30;
/** A box keeps its width whatever the colouring writes in it. */
const figureWidth = 84;

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, size) {
  ruler.font = `bold ${size}px system-ui, sans-serif`;
  return Math.ceil(ruler.measureText(text).width);
}

/** Keeps the end of a long name, which tells it from its siblings. */
function clipped(name) {
  const letters = [...name];
  return letters.length > longestLabel ? `…${letters.slice(1 - longestLabel).join("")}` : name;
}

/** A box's two lines, and the name under which a screen reader and a tooltip show it. */
function captionOf({ kind, label, nodes, children }) {
  const [node] = nodes;
  if (kind === "port") return [node.name, node.type, `${node.op} ${node.name}`];
  if (kind === "node")
    return [node.op, label || node.name.split("/").at(-1), `${node.name} (${node.op})`];
  const size =
    kind === "repeat"
      ? `${children.length} × ${counted(children[0].nodes.length, "node")}`
      : counted(nodes.length, node.isPort ? node.op : "node");
  return [label, size, `${label}, ${size}`];
}

/** The kernel that does all the work of the nodes, if one does. */
function soleKernelOf(nodes) {
  const kernels = new Set(nodes.map(mainStepOf).filter(Boolean));
  return kernels.size === 1 ? [...kernels][0] : null;
}

/**
 * folding: {opened, shown}: the keys of the open groups, and which block each repeat shows. Two
 * drawings may share it.
 * onChoose gets a node, and onFold a group whose folding has changed.
 */
function drawing({ label, folding, typeOf, onChoose, onFold }) {
  const picture = svg("svg", { role: "tree", "aria-label": label, onkeydown: handleKey });
  const element = html("div", { class: "drawing" }, picture);
  const view = panAndZoom(element, picture);
  let root = null;
  /** The items on show, in the order of the keyboard, and the one that has its focus. */
  let [shown, current] = [[], null];

  const isOpen = (item) => item === root || folding.opened.has(item.key);
  const blockOf = (repeat) =>
    Math.min(folding.shown.get(repeat.key) ?? 0, repeat.children.length - 1);
  /** The group whose children an open one shows. */
  const insideOf = (item) => (item.kind === "repeat" ? item.children[blockOf(item)] : item);

  function labelOf({ tensors }) {
    const shape = tensors.size === 1 && typeOf([...tensors][0])?.match(/\[(.+)\]$/)?.[1];
    const text = shape && clipped(shape.replaceAll(", ", "×"));
    return text ? { text, width: widthOf(text, 9) } : null;
  }

  /** The kernel whose outline the item is in, unless one around its group shows that already. */
  const kernelOf = (item) =>
    item !== root && (item.parent === root || !soleKernelOf(item.parent.nodes))
      ? soleKernelOf(item.nodes)
      : null;

  function measure(item) {
    const [title, detail] = captionOf(item).map(clipped);
    const kernel = kernelOf(item);
    if (!item.children || !isOpen(item)) {
      const figure = item.nodes[0].isPort ? 0 : figureWidth;
      const width = Math.max(widthOf(title, 12) + 14, widthOf(detail, 10) + figure) + 16;
      return { width, height: boxHeight, kernel };
    }
    const group = insideOf(item);
    const sizes = group.children.map(measure);
    const key = sizes.map(({ width, height }) => `${width} ${height}`).join();
    if (group.placed?.key !== key) group.placed = { key, ...placeChildren(group, sizes, labelOf) };
    const top = item === root ? 0 : headingHeight + (item.kind === "repeat" ? stripHeight : 0);
    const width = Math.max(group.placed.width, widthOf(headingOf(item), 12) + figureWidth + 30);
    return { width, height: top + group.placed.height, top, kernel };
  }

  function headingOf(item) {
    if (item.kind !== "repeat") return clipped(item.label);
    return `${clipped(insideOf(item).label)} (${blockOf(item) + 1} of ${item.children.length})`;
  }

  function drawEdge({ points, tensors, text, x, y, w }) {
    const names = [...tensors].slice(0, 8).map((name) => `${name} ${typeOf(name) ?? ""}`);
    return svg(
      "g",
      { class: w === "exit" ? "edge" : "edge pointed" },
      svg("title", null, names.join("\n")),
      svg("path", { d: curveThrough(points) }),
      text && svg("text", { x, y: y + 8 }, text),
    );
  }

  const outline = (kernel, { x, y, width, height }) =>
    svg(
      "rect",
      { class: "kernel", x, y, width, height, rx: 8 },
      svg("title", null, `Fused into ${kernel.name}`),
    );

  function drawInside(item, { width, top }) {
    const { children, placed } = insideOf(item);
    return svg(
      "g",
      { role: "group", transform: `translate(${(width - placed.width) / 2} ${top})` },
      placed.kernels.map((box) => outline(box.kernel, box)),
      placed.edges.map(drawEdge),
      placed.doors.map(({ x, y }) => svg("circle", { class: "door", cx: x + 3, cy: y + 3, r: 3 })),
      children.map((child, index) => drawItem(child, placed.boxes[index])),
    );
  }

  /** A cell for each block of a repeat, in that block's own colour. */
  function drawStrip(repeat, width) {
    const step = (width - 2 * groupMargin) / repeat.children.length;
    return repeat.children.map((block, index) => {
      const onclick = (event) => {
        event.stopPropagation();
        showBlock(repeat, index);
      };
      const place = {
        x: groupMargin + index * step,
        y: headingHeight + 3,
        width: step,
        height: 12,
      };
      const kind = index === blockOf(repeat) ? "cell shown" : "cell";
      block.cell = svg("rect", { class: kind, onclick, ...place }, svg("title", null, block.label));
      return block.cell;
    });
  }

  function drawItem(item, { x, y, width, height, parent }) {
    const open = Boolean(item.children) && isOpen(item);
    const [title, detail, name] = captionOf(item);
    const kernel = !parent && item.nodes.length > 1 && kernelOf(item);
    const size = {
      width,
      height: open ? headingHeight : height,
      rx: item.kind === "port" ? 16 : 5,
    };
    item.figure = svg("text", { class: "figure", x: width - 8, y: open ? 16 : 30 });
    item.box = svg(
      "g",
      {
        class: `box ${item.kind}`,
        role: "treeitem",
        tabindex: -1,
        "aria-label": name,
        "aria-level": item.depth + 1,
        "aria-expanded": item.children && `${open}`,
        onclick: () => activate(item),
        onfocus: () => setTabStop(item),
      },
      svg("title", null, name),
      item.kind === "repeat" && !open && svg("rect", { ...size, x: 4, y: 4 }),
      svg("rect", size),
      svg(
        "text",
        { class: "title", x: 8, y: 16 },
        item.children && (open ? "▾ " : "▸ "),
        open ? headingOf(item) : clipped(title),
      ),
      !open && svg("text", { x: 8, y: 30 }, clipped(detail)),
      item.figure,
    );
    shown.push(item);
    return svg(
      "g",
      { transform: `translate(${x} ${y})` },
      kernel && outline(kernel, { x: -3, y: -3, width: width + 6, height: height + 6 }),
      open && svg("rect", { class: "frame", width, height, rx: 5 }),
      item.box,
      open && item.kind === "repeat" && drawStrip(item, width),
      open && drawInside(item, { width, top: height - insideOf(item).placed.height }),
    );
  }

  function setTabStop(item) {
    current?.box.setAttribute("tabindex", -1);
    current = item;
    current?.box.setAttribute("tabindex", 0);
  }

  function draw() {
    const hadFocus = picture.contains(document.activeElement);
    const anchor = shown.includes(current) && current.box.getBoundingClientRect();
    shown = [];
    const size = measure(root);
    setChildren(picture, drawInside(root, size));
    view.setSize(size);
    // What was folded or unfolded stays where it is on the screen.
    const stays = shown.includes(current);
    if (stays && anchor) view.keepAt(current.box, anchor);
    setTabStop(stays ? current : shown[0]);
    if (hadFocus) current.box.focus({ preventScroll: true });
  }

  function showBlock(repeat, index) {
    folding.shown.set(repeat.key, Math.max(0, Math.min(index, repeat.children.length - 1)));
    setTabStop(repeat);
    onFold();
  }

  function activate(item) {
    setTabStop(item);
    if (!item.children) return item.kind === "node" && onChoose(item.nodes[0]);
    if (!folding.opened.delete(item.key)) folding.opened.add(item.key);
    onFold();
  }

  function handleKey(event) {
    const item = current;
    const go = (target) => target?.box?.focus();
    const step = (distance) => go(shown[shown.indexOf(item) + distance]);
    const turn = (distance) => {
      let repeat = item;
      while (repeat && !(repeat.kind === "repeat" && isOpen(repeat))) repeat = repeat.parent;
      if (repeat) showBlock(repeat, blockOf(repeat) + distance);
    };
    const canOpen = item.children && !isOpen(item);
    const action = {
      ArrowDown: () => step(1),
      ArrowUp: () => step(-1),
      ArrowRight: () => (canOpen ? activate(item) : item.children && step(1)),
      ArrowLeft: () => (item.children && !canOpen ? activate(item) : go(enclosing(item))),
      Home: () => go(shown[0]),
      End: () => go(shown.at(-1)),
      PageDown: () => turn(1),
      PageUp: () => turn(-1),
      Enter: () => activate(item),
      " ": () => activate(item),
      "+": () => view.zoomBy(1.25),
      "-": () => view.zoomBy(0.8),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** The open box around an item. A repeat's blocks have none of their own. */
  const enclosing = ({ parent }) => (parent.parent?.kind === "repeat" ? parent.parent : parent);

  return {
    element,
    view,
    draw,
    setRoot(tree) {
      root = tree;
    },
    /** Each box and cell on show, as {element, figure, nodes, isOpen}. */
    marks: () =>
      shown.flatMap((item) => {
        const open = Boolean(item.children) && isOpen(item);
        const { nodes } = open ? insideOf(item) : item;
        const cells = open && item.kind === "repeat" ? item.children : [];
        return [
          { element: item.box, figure: item.figure, nodes, isOpen: open },
          ...cells.map((block) => ({ element: block.cell, nodes: block.nodes, isCell: true })),
        ];
      }),
    /** Opens the groups around a node. Returns whether that changed the folding. */
    unfoldTo(node) {
      let hasChanged = false;
      for (let item = root.leaves.get(node); item && item.parent !== root; item = item.parent) {
        const { kind, key } = item.parent;
        hasChanged ||= kind === "repeat" && blockOf(item.parent) !== item.index;
        if (kind === "repeat") folding.shown.set(key, item.index);
        hasChanged ||= !folding.opened.has(key);
        folding.opened.add(key);
      }
      return hasChanged;
    },
    /** Scrolls to a node that is on show, and makes it the one that takes the focus. */
    goTo(node) {
      const leaf = root.leaves.get(node);
      if (!shown.includes(leaf)) return;
      setTabStop(leaf);
      view.bringIntoView(leaf.box);
    },
    focus: () => current?.box.focus(),
  };
}
