// The ways to colour the graph. Each tells of a box's nodes as {text, mark, level or amount}.
"use strict";

/** Errors are pale from float32's rounding on, and darkest from this SQNR down. */
const [faintestSqnr, darkestSqnr] = [130, 10];

const formatMarks = {
  float32: "note",
  float64: "violet",
  float16: "plain",
  bfloat16: "teal",
  int8: "green",
  uint8: "green",
};
const markOfFormat = (format) =>
  formatMarks[format] ?? (/^u?int[24]$|^float[468]/.test(format) ? "warning" : null);

const changeMarks = { added: "green", removed: "error", changed: "warning" };

function byAmount(title, measure, show) {
  return {
    title,
    describe(nodes) {
      const amount = measure(nodes);
      return amount > 0 ? { text: show(amount), mark: "warning", amount } : {};
    },
    legend: (most) => legend(["ramp warning", `from nothing to ${show(most)}`]),
  };
}

function byError(title, sideOf) {
  return {
    title,
    describe(nodes) {
      const rows = nodes.flatMap((node) => node.errors).filter((row) => sideOf(row) !== undefined);
      if (!rows.length) return {};
      const sqnr = least(rows, (row) => sqnrOf(sideOf(row)));
      const level = Math.min((faintestSqnr - sqnr) / (faintestSqnr - darkestSqnr), 1);
      const text = Number.isFinite(sqnr) ? `${decibels(sqnr)} dB` : sqnr > 0 ? "exact" : "wrong";
      return { text, mark: "error", level: Math.max(level, 0) };
    },
    legend: () => legend(["ramp error", `SQNR from ${faintestSqnr} dB down to ${darkestSqnr} dB`]),
  };
}

/** The bytes of the weights that the nodes read, and of the results that they store. */
function memoryOf(nodes, { tensorNamed, nodeAt }) {
  const tensors = new Set();
  for (const node of nodes) {
    // The other model's tensors were not measured.
    if (node.is_constant || nodeAt.get(node.position) !== node) continue;
    for (const name of node.inputs) if (tensorNamed.get(name)?.constant) tensors.add(name);
    for (const name of node.outputs) if (!tensorNamed.get(name)?.recomputed) tensors.add(name);
  }
  return sum([...tensors], (name) => tensorNamed.get(name)?.bytes ?? 0);
}

const byFormat = {
  title: "Format",
  describe(nodes) {
    const counts = [...indexBy(nodes, (node) => (node.format ? [node.format] : []))];
    // The narrowest is the one that someone chose.
    const bitsOf = (format) => (markOfFormat(format) ? parseInt(format.match(/\d+/)[0], 10) : 99);
    const formats = counts.map(([format]) => format).sort((a, b) => bitsOf(a) - bitsOf(b));
    const more = formats.length > 1 ? ` +${formats.length - 1}` : "";
    return formats.length
      ? { text: formats[0] + more, mark: markOfFormat(formats[0]), level: 0.6 }
      : {};
  },
  legend: () =>
    legend(
      ["violet", "float64"],
      ["note", "float32"],
      ["plain", "float16"],
      ["teal", "bfloat16"],
      ["green", "8-bit integers"],
      ["warning", "narrower types"],
    ),
};

const byChange = {
  title: "Changes",
  describe(nodes) {
    const kinds = indexBy(nodes, (node) => [node.change?.kind]);
    const kind = ["changed", "added", "removed"].find((one) => kinds.has(one));
    if (!kind) return {};
    const text = nodes.length > 1 ? `${integer(kinds.get(kind).length)} ${kind}` : kind;
    return { text, mark: changeMarks[kind], level: 0.7 };
  },
  legend: () => legend(...Object.entries(changeMarks).map(([kind, mark]) => [mark, kind])),
};

/** Those for which the report has figures, with the one to start with first. */
function colouringsFor(report) {
  const { time, diff } = report;
  return [
    diff?.other && byChange,
    time && byAmount("Time", (nodes) => sum(nodes, ownTimeOf), duration),
    diff && byError("Own error", (row) => (isJudged(row) ? row.own : undefined)),
    diff && byError("All error", (row) => row.total ?? undefined),
    byAmount("Memory", (nodes) => memoryOf(nodes, report), bytes),
    byFormat,
  ].filter(Boolean);
}
