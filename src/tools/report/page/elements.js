// Making elements, and writing numbers. No script of the page parses HTML, so names stay text.
"use strict";

/** Attributes that are functions are listeners. Strings among the children become text. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity))
    if (child != null && child !== false) element.append(child);
  return element;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function setChildren(element, ...children) {
  element.replaceChildren();
  return fill(element, null, children);
}

const hint = (...children) => html("p", { class: "hint" }, children);
const badge = (text, level = "") => html("span", { class: `badge ${level}` }, text);
const section = (title, ...children) => html("section", null, html("h2", null, title), children);

/** A user's name on one line. If it is too long, its end stays, which tells it from its siblings. */
function shortName(name) {
  return html("span", { class: "name", title: name }, html("bdi", null, name));
}

/** Opens a node's story. */
function nodeLink(node, attributes = {}) {
  const open = (event) => {
    event.stopPropagation();
    chooseNode(node);
  };
  return (
    node &&
    html(
      "button",
      { type: "button", class: "link", onclick: open, ...attributes },
      shortName(node.name),
    )
  );
}

/** Shows a node in the graph. */
function graphLink(node, attributes, ...children) {
  const onclick = (event) => {
    event.stopPropagation();
    showInGraph(node);
  };
  const label = "Show in the graph ( g )";
  return html(
    "button",
    { type: "button", title: label, "aria-label": label, onclick, ...attributes },
    children,
  );
}

/** From pairs of a term and its meaning. A pair with no meaning is left out. */
function definitions(pairs) {
  const known = pairs.filter(([, meaning]) => meaning && meaning.length !== 0);
  return html(
    "dl",
    null,
    known.map(([term, meaning]) => [html("dt", null, term), html("dd", null, meaning)]),
  );
}

/** Shows what `make` returns, perhaps as a promise, once it is opened. */
function disclosure(title, make, isOpen = false) {
  const details = html("details", { open: isOpen && "" }, html("summary", null, title));
  details.addEventListener("toggle", async () => fill(details, null, [await make()]), {
    once: true,
  });
  return details;
}

/** Shows `count` of the items, and a button for more. */
function inBatches(items, count, show, tag = "div") {
  const list = html(tag);
  const more = html("button", { type: "button", class: "more", onclick: () => extend() });
  let shown = 0;
  function extend() {
    fill(list, null, items.slice(shown, shown + count).map(show));
    shown += count;
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${integer(items.length - shown)} left)`;
  }
  extend();
  return [list, more];
}

let choiceCount = 0;

/** Radio buttons for the keys of `options`, of which the first is chosen. */
function choice(label, options, onChange) {
  const name = `choice${choiceCount++}`;
  const button = ([value, text], index) =>
    html(
      "label",
      null,
      html("input", {
        type: "radio",
        name,
        value,
        checked: index === 0 && "",
        onchange: () => onChange(value),
      }),
      html("span", null, text),
    );
  return html(
    "div",
    { class: "choice", role: "radiogroup", "aria-label": label },
    Object.entries(options).map(button),
  );
}

/** From pairs of a mark's class and its meaning. */
function legend(...entries) {
  return html(
    "ul",
    { class: "legend" },
    entries.map(([kind, text]) => html("li", null, html("i", { class: kind }), text)),
  );
}

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const greatest = (items, measure, start = -Infinity) =>
  items.reduce((most, item) => Math.max(most, measure(item)), start);
const least = (items, measure, start = Infinity) =>
  items.reduce((most, item) => Math.min(most, measure(item)), start);

/** A map from each of the keys that `keysOf` gives for an item to the items that have it. */
function indexBy(items, keysOf) {
  const index = new Map();
  for (const item of items) {
    for (const key of new Set(keysOf(item))) {
      if (!index.has(key)) index.set(key, []);
      index.get(key).push(item);
    }
  }
  return index;
}

/** Whether a text has each of the query's words, in any case. */
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

const integerFormat = new Intl.NumberFormat("en");
const integer = (value) => integerFormat.format(value);
const counted = (count, noun) => `${integer(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
const milliseconds = (ms) => ms.toFixed(3);
const duration = (ms) =>
  ms < 1 ? `${real(1000 * ms, 3)} µs` : ms < 1000 ? `${real(ms, 3)} ms` : `${real(ms / 1000, 3)} s`;

function real(value, digits = 4) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "–" : value > 0 ? "∞" : "-∞";
  if (digits > 3 && Number.isInteger(value) && Math.abs(value) < 1e6) return String(value);
  const isPlain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6);
  return isPlain
    ? String(Number(value.toPrecision(digits)))
    : value.toExponential(digits - 2).replace(/(\.0+)?e\+?/, "e");
}

function scaled(value, base, units) {
  const power = Math.min(
    Math.floor(Math.log(Math.max(value, 1)) / Math.log(base)),
    units.length - 1,
  );
  return `${real(value / base ** power, value / base ** power < 1000 ? 3 : 4)} ${units[power]}`;
}

const bytes = (count) => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const flops = (count) => scaled(count, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
