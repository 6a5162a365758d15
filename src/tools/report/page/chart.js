// The one chart of every view: axes, and marks that the pointer or the arrow keys pick.
"use strict";

// An axis has a `place` for each value, from 0 to 1, and `ticks` with their `format`.

function linearAxis(title, low, high, { format = real, leastStep = 0, isBinary = false } = {}) {
  const span = high - low || 1;
  const unit = isBinary
    ? 2 ** Math.floor(Math.log2(span / 6))
    : 10 ** Math.floor(Math.log10(span / 6));
  const step = Math.max(
    [1, 2, 5, 10].map((factor) => factor * unit).find((size) => span / size <= 6),
    leastStep,
  );
  const ticks = [];
  for (let index = Math.ceil(low / step); index * step <= high; ++index) ticks.push(index * step);
  return { title, ticks, format, place: (value) => (value - low) / span };
}

const countingAxis = (title, count) =>
  linearAxis(title, 0, count, { format: integer, leastStep: 1 });

function logAxis(title, low, high) {
  const [first, last] = [Math.log10(low), Math.log10(high)];
  const ticks = [];
  for (let power = Math.ceil(first); power <= last; ++power) ticks.push(10 ** power);
  return {
    title,
    ticks,
    format: real,
    place: (value) => (Math.log10(value) - first) / (last - first),
  };
}

/** Logarithmic on both sides of zero, up to a power of ten. */
function signedLogAxis(title, power) {
  const squeeze = (value) => Math.sign(value) * Math.log10(1 + 100 * Math.abs(value));
  const ticks = [0];
  for (let tick = 0; tick <= power; tick += 2) ticks.push(10 ** tick, -(10 ** tick));
  return {
    title,
    ticks,
    format: real,
    place: (value) => 0.5 + squeeze(value) / squeeze(10 ** power) / 2,
  };
}

const chartMargins = { left: 76, right: 18, top: 14, bottom: 40 };

function drawAxes(x, y, toX, toY, box) {
  return svg(
    "g",
    { class: "axes" },
    y.ticks.map((tick) => [
      svg("line", { x1: box.left, x2: box.right, y1: toY(tick), y2: toY(tick) }),
      svg("text", { x: box.left - 8, y: toY(tick) + 4, "text-anchor": "end" }, y.format(tick)),
    ]),
    x.ticks.map((tick) => [
      svg("line", { x1: toX(tick), x2: toX(tick), y1: box.top, y2: box.bottom + 4 }),
      svg("text", { x: toX(tick), y: box.bottom + 17, "text-anchor": "middle" }, x.format(tick)),
    ]),
    svg(
      "text",
      { x: (box.left + box.right) / 2, y: box.bottom + 35, "text-anchor": "middle" },
      x.title,
    ),
    svg(
      "text",
      {
        transform: `translate(12 ${(box.top + box.bottom) / 2}) rotate(-90)`,
        "text-anchor": "middle",
      },
      y.title,
    ),
  );
}

function drawGuide({ points, text, class: kind = "" }, toX, toY, box) {
  const [x, y] = [toX(points.at(-1)[0]), toY(points.at(-1)[1])];
  const isNearRight = x > (box.left + box.right) / 2;
  return svg(
    "g",
    { class: `guide ${kind}` },
    svg("polyline", { points: points.map(([x, y]) => `${toX(x)},${toY(y)}`).join(" ") }),
    text &&
      svg(
        "text",
        { x: x + (isNearRight ? -5 : 5), y: y - 4, "text-anchor": isNearRight ? "end" : "start" },
        text,
      ),
  );
}

/** The mark's box on the screen, with its element. A box is never too thin to see. */
function drawMark(mark, toX, toY) {
  const kind = `mark ${mark.class ?? ""}`;
  if (mark.radius) {
    const [x, y] = [toX(mark.x), toY(mark.y)];
    return {
      mark,
      x,
      y,
      width: 0,
      height: 0,
      element: svg("circle", { class: kind, cx: x, cy: y, r: mark.radius }),
    };
  }
  const [x, y] = [toX(mark.x[0]), toY(mark.y[1])];
  const box = {
    x,
    y,
    width: Math.max(toX(mark.x[1]) - x, mark.leastWidth ?? 1),
    height: Math.max(toY(mark.y[0]) - y, 1.5),
  };
  return { mark, ...box, element: svg("rect", { class: kind, ...box }) };
}

function raiseChosenMarks(root) {
  for (const mark of root.querySelectorAll(".mark.chosen"))
    mark.parentNode.querySelector(".cursor").before(mark);
}

/**
 * marks: circles {x, y, radius} or boxes {x: [from, to], y: [from, to]}, each with a `class`, its
 *   `nodes` and `describe()`, in the order in which the arrow keys visit them. `isOnTop` is for the few
 *   that others must not hide.
 * guides: lines {points, text, class}.
 */
function chart({ label, x, y, marks, guides = [], height = 280 }) {
  const instructions = "Point at a mark, or use the arrow keys. Click or press Enter for its node.";
  const readout = html("figcaption", { "aria-live": "polite" }, instructions);
  const canvas = svg("svg", {
    height,
    tabindex: 0,
    role: "application",
    "aria-label": label,
    onkeydown,
    onpointermove: (event) => point(nearest(event)),
    onclick: (event) => open(nearest(event)),
  });
  const cursor = svg("rect", { class: "cursor", rx: 3 });
  let drawn = [];
  let current = -1;

  function draw(width) {
    const { left, right, top, bottom } = chartMargins;
    const box = { left, top, right: width - right, bottom: height - bottom };
    const clamp = (place) => Math.max(0, Math.min(place, 1));
    const toX = (value) => box.left + clamp(x.place(value)) * (box.right - box.left);
    const toY = (value) => box.bottom - clamp(y.place(value)) * (box.bottom - box.top);
    drawn = marks.map((mark) => drawMark(mark, toX, toY));
    const layer = (isOnTop) =>
      drawn
        .filter(({ mark }) => !!mark.isOnTop === isOnTop)
        .map(({ mark, element }) => standFor(element, mark.nodes));
    setChildren(
      canvas,
      drawAxes(x, y, toX, toY, box),
      layer(false),
      layer(true),
      guides.map((guide) => drawGuide(guide, toX, toY, box)),
      cursor,
    );
    raiseChosenMarks(canvas);
    point(current);
  }

  function nearest(event) {
    const frame = canvas.getBoundingClientRect();
    const gap = (at, from, size) => Math.max(from - at, at - from - size, 0);
    let [best, reach] = [-1, 20];
    drawn.forEach((box, index) => {
      const distance = Math.hypot(
        gap(event.clientX - frame.left, box.x, box.width),
        gap(event.clientY - frame.top, box.y, box.height),
      );
      if (distance < reach) [best, reach] = [index, distance];
    });
    return best;
  }

  function point(index) {
    current = index;
    const box = drawn[index];
    cursor.style.display = box ? "" : "none";
    setChildren(readout, box ? box.mark.describe() : instructions);
    const pad = (box?.mark.radius ?? 0) + 2;
    if (box)
      fill(
        cursor,
        {
          x: box.x - pad,
          y: box.y - pad,
          width: box.width + 2 * pad,
          height: box.height + 2 * pad,
        },
        [],
      );
  }

  function open(index) {
    if (marks[index]?.nodes[0]) chooseNode(marks[index].nodes[0]);
  }

  function onkeydown(event) {
    const leap = Math.ceil(marks.length / 20);
    const distance = {
      ArrowRight: 1,
      ArrowLeft: -1,
      PageDown: leap,
      PageUp: -leap,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (event.key === "Enter" || event.key === " ") open(current);
    else if (distance) point(Math.max(0, Math.min(current + distance, marks.length - 1)));
    else return;
    event.preventDefault();
  }

  const figure = html("figure", null, canvas, readout);
  let drawnWidth = 0;
  new ResizeObserver(([entry]) => {
    const { width } = entry.contentRect;
    if (width === 0 || width === drawnWidth) return;
    drawnWidth = width;
    draw(width);
  }).observe(figure);
  return figure;
}
