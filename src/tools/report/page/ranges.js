// Each tensor's range along the network, with NaNs and the risks for float16.
"use strict";

const float16 = { largest: 65504, overflow: 65520, smallestNormal: 2 ** -14 };

const magnitudeOf = (tensor) => Math.max(-tensor.min, tensor.max);

/** What is amiss with a tensor, if anything. The greater the rank, the graver. */
function riskOf(tensor, { nan_check: nans, float16_check: overflows }) {
  if (!tensor.is_float) return null;
  const risk = (text, level, rank) => ({ text, level, rank });
  const hasHarm = nans.findings.length > 0;
  if (nans.sources.has(tensor.name))
    return risk(tensor.nan ? "first NaN" : "first infinity", "error", 8);
  if (tensor.nan) return hasHarm ? risk("NaN", "error", 7) : risk("harmless NaN", "note", 2);
  if (overflows.sources.has(tensor.name) && !tensor.inf)
    return risk("overflows float16", "warning", 5);
  if (tensor.inf || magnitudeOf(tensor) >= float16.overflow) {
    // The check follows each such element, and so knows an overflow from a mask.
    if (!overflows.kept.has(tensor.node?.name)) return risk("mask or bound", "note", 1);
    return tensor.inf
      ? risk("infinity", hasHarm ? "error" : "warning", 6)
      : risk("beyond float16", "warning", 4);
  }
  // A small scalar is an epsilon, which exporters know to keep.
  const isTiny = magnitudeOf(tensor) > 0 && magnitudeOf(tensor) < float16.smallestNormal;
  return isTiny && tensor.elements > 1 ? risk("below float16's normal range", "warning", 3) : null;
}

const riskBadge = ({ risk }) => risk && badge(risk.text, risk.level);
const nodesOfTensor = (tensor) => (tensor.node ? [tensor.node] : []);

function describeRange(tensor) {
  const share = (count) => percent(count / tensor.elements);
  return [
    !Number.isNaN(tensor.min) &&
      `${real(tensor.min)} to ${real(tensor.max)}, mean ${real(tensor.mean)}, std ${real(tensor.std)}`,
    tensor.nan && `${integer(tensor.nan)} NaN`,
    tensor.inf && `${integer(tensor.inf)} infinite`,
    tensor.zero && `${share(tensor.zero)} zero`,
    tensor.denormal && `${share(tensor.denormal)} denormal`,
    tensor.iterations > 1 && `over ${integer(tensor.iterations)} iterations`,
  ]
    .filter(Boolean)
    .join(", ");
}

function rangeChart(tensors) {
  const floats = tensors.filter((tensor) => tensor.is_float && tensor.elements > 0);
  if (!floats.length) return hint("There is no such tensor of floats.");
  // Masks would leave no room for the rest, so they run off the edge.
  const largest = greatest(floats, (tensor) =>
    tensor.risk?.level === "note" ? 0 : magnitudeOf(tensor) || 0,
  );
  const power = Math.max(6, Math.min(Math.ceil(Math.log10(largest)), 12));
  const limit = (value, text) => ({
    points: [
      [0, value],
      [floats.length, value],
    ],
    text,
    class: "warning",
  });
  return [
    legend(
      ["plain", "from a tensor's least value to its greatest"],
      ["error", "has a NaN or an infinity, drawn at full height"],
      ["warning", "a risk in float16"],
      ["note", "harmless, such as a mask"],
    ),
    chart({
      label: "Ranges along the network",
      x: countingAxis("Tensors of floats, in the order of the run", floats.length),
      y: signedLogAxis("Value", power),
      guides: [limit(float16.largest, "float16 ends at 65504"), limit(-float16.largest)],
      marks: floats.map((tensor, index) => ({
        x: [index + 0.1, index + 0.9],
        y:
          tensor.risk?.level === "error" || Number.isNaN(tensor.min)
            ? [-Infinity, Infinity]
            : [tensor.min, tensor.max],
        class: tensor.risk?.level ?? "plain",
        isOnTop: tensor.risk?.rank > 2,
        leastWidth: tensor.risk?.rank > 2 ? 2 : 1,
        nodes: nodesOfTensor(tensor),
        describe: () => [
          html("b", null, tensor.name),
          ` ${describeRange(tensor)} `,
          riskBadge(tensor),
        ],
      })),
    }),
  ];
}

function rangeTable(tensors) {
  const places = new Map(tensors.map((tensor, index) => [tensor, index]));
  return table({
    label: "tensors",
    rows: tensors,
    sortBy: tensors.some((tensor) => tensor.risk?.rank > 2) ? "Risk" : undefined,
    nodesOf: nodesOfTensor,
    searchText: (tensor) =>
      `${tensor.name} ${tensor.type} ${tensor.node?.op ?? ""} ${tensor.risk?.text ?? ""}`,
    columns: [
      numberColumn("#", (tensor) => places.get(tensor), String),
      nameColumn("Tensor", (tensor) => tensor.name),
      { title: "Type", value: (tensor) => tensor.type, isMinor: true },
      numberColumn("Min", (tensor) => tensor.min, real),
      numberColumn("Max", (tensor) => tensor.max, real),
      numberColumn("Mean", (tensor) => tensor.mean, real, { isMinor: true }),
      numberColumn("Std", (tensor) => tensor.std, real, { isMinor: true }),
      numberColumn("NaN", (tensor) => tensor.nan, integer),
      numberColumn("Inf", (tensor) => tensor.inf, integer),
      { title: "Risk", value: (tensor) => tensor.risk?.rank ?? 0, show: riskBadge, isNumber: true },
    ],
  });
}

function rangesView(report) {
  const tests = {
    computed: (tensor) => !tensor.constant || tensor.risk?.rank > 3,
    constant: (tensor) => tensor.constant,
    marked: (tensor) => tensor.risk,
  };
  const place = html("div");
  const show = (key) => {
    const tensors = report.tensors.filter(tests[key]);
    setChildren(place, rangeChart(tensors), tensors.length > 0 && rangeTable(tensors));
  };
  show("computed");
  const kept = report.float16_check.keep_in_float32;
  return html(
    "section",
    null,
    html(
      "div",
      { class: "heading" },
      html("h2", null, "Ranges along the network"),
      choice("Tensors", { computed: "Activations", constant: "Weights", marked: "Marked" }, show),
    ),
    report.error && hint("The run failed, so these are the tensors up to that point."),
    kept.length > 0 &&
      disclosure(`For float16, keep ${counted(kept.length, "node")} in float32`, () =>
        inBatches(kept, 50, (node) => html("li", null, nodeLink(report.nodeOf({ node }))), "ul"),
      ),
    place,
  );
}
