// The error along the network, against a reference.
"use strict";

const verdictLevels = { fault: "error", shape: "error", tie: "warning" };

/** A tensor within a fused kernel, for one, has no error of its own. */
const isJudged = (row) => row.own || row.verdict !== "ok";
const verdictOf = (row) => (isJudged(row) ? row.verdict : "not judged");
const verdictBadge = (row) => badge(verdictOf(row), verdictLevels[row.verdict]);
/** An error that no number expresses, as from a NaN or another shape, is the worst. */
const sqnrOf = (side) => (side && !Number.isNaN(side.sqnr_db) ? side.sqnr_db : -Infinity);
const nodesOfError = (row) => (row.subject ? [row.subject] : []);
const decibels = (value) =>
  Number.isFinite(value) ? value.toFixed(1) : value > 0 ? "exact" : real(value);
const cosine = (value) => (Number.isFinite(value) ? value.toFixed(6) : real(value));

function describeError(side) {
  if (!side) return "not known by itself";
  if (side.sqnr_db === Infinity) return "none";
  return `at most ${real(side.max_error)}, SQNR ${decibels(side.sqnr_db)} dB, cosine ${cosine(side.cosine)}`;
}

function errorChart(rows) {
  const finite = rows
    .flatMap((row) => [row.own?.sqnr_db, row.total?.sqnr_db])
    .filter(Number.isFinite);
  const [worst, best] = [
    least(finite, (db) => db, 100) - 10,
    greatest(finite, (db) => db, 60) + 10,
  ];
  // Upside down, so that more error is higher. What is exact lies on the floor.
  const axis = linearAxis("SQNR in dB: more error is higher", worst, best);
  // The line passes by what is exact, such as shapes.
  const totals = rows.flatMap((row, index) =>
    row.total && row.total.sqnr_db !== Infinity ? [[index + 0.5, sqnrOf(row.total)]] : [],
  );
  return [
    legend(
      ["plain", "a node's own error"],
      ["error", "a fault"],
      ["warning", "a near-tie"],
      ["solid", "all the error so far"],
    ),
    chart({
      label: "Error along the network",
      x: countingAxis("Compared tensors, in the order of the network", rows.length),
      y: { ...axis, place: (value) => 1 - axis.place(value) },
      guides: [
        {
          points: [
            [0, best],
            [rows.length, best],
          ],
          text: "exact",
        },
        totals.length > 0 && { points: totals, class: "solid" },
      ].filter(Boolean),
      marks: [...rows.entries()]
        .filter(([, row]) => isJudged(row))
        .map(([index, row]) => ({
          x: index + 0.5,
          y: sqnrOf(row.own),
          radius: row.verdict === "ok" ? 2.5 : 4,
          class: verdictLevels[row.verdict] ?? "plain",
          isOnTop: row.verdict !== "ok",
          nodes: nodesOfError(row),
          describe: () => [
            html("b", null, row.tensor),
            ` own error ${describeError(row.own)}; in all ${describeError(row.total)}`,
          ],
        })),
    }),
  ];
}

function errorView({ diff, highlights, error }) {
  if (error)
    return section(
      "Error along the network",
      hint("Nothing was compared, because the run failed."),
    );
  if (!diff) {
    return section(
      "Error along the network",
      hint(
        "Nothing was compared. Make the report with ",
        html("code", null, "--against reference"),
        " for the float64 interpreter, or with another model or an .npz file of tensors.",
      ),
    );
  }
  const places = new Map(diff.nodes.map((row, index) => [row, index]));
  const hasEffects = diff.nodes.some((row) => row.output_sqnr_db !== null);
  const column = (title, side, key, format, extra) =>
    numberColumn(title, (row) => row[side]?.[key] ?? NaN, format, extra);
  const [own, total] = [
    "What is added since the nearest tensors that both sides have",
    "With what the node inherits",
  ];
  return section(
    "Error along the network",
    highlights
      .filter(({ view }) => view === "error")
      .map(({ text }) => html("p", { class: "lines" }, `${text}.`)),
    disclosure(["All that ", html("code", null, "glassine diff"), " says"], () =>
      html("pre", { tabindex: 0 }, diff.text),
    ),
    diff.nodes.length > 0 && errorChart(diff.nodes),
    table({
      label: "errors",
      rows: diff.nodes,
      sortBy: hasEffects ? "At outputs" : "Own SQNR",
      isAscending: true,
      nodesOf: nodesOfError,
      searchText: (row) => `${row.node} ${row.op} ${row.tensor} ${verdictOf(row)}`,
      columns: [
        numberColumn("#", (row) => places.get(row), String),
        nameColumn("Node", (row) => row.node ?? row.tensor),
        { title: "Operator", value: (row) => row.op ?? "", isMinor: true },
        { title: "Verdict", value: verdictOf, show: verdictBadge },
        numberColumn("Own SQNR", (row) => (isJudged(row) ? sqnrOf(row.own) : NaN), decibels, {
          help: own,
        }),
        column("Own error", "own", "max_error", real, { help: own }),
        column("Own cosine", "own", "cosine", cosine, { help: own, isMinor: true }),
        column("Total SQNR", "total", "sqnr_db", decibels, { help: total }),
        column("Total error", "total", "max_error", real, { help: total, isMinor: true }),
        diff.nodes.some((row) => row.worst_sample) &&
          nameColumn("Worst sample", (row) => row.worst_sample, { isMinor: true }),
        hasEffects &&
          numberColumn("At outputs", (row) => row.output_sqnr_db ?? NaN, decibels, {
            help: "The SQNR that its own error alone leaves at the original's outputs",
          }),
      ].filter(Boolean),
    }),
  );
}
