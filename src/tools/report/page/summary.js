// The first view: the main figures, what stands out, and what was run.
"use strict";

function figures({ time, memory, nodes, steps }) {
  const tile = (title, value, detail) =>
    html(
      "div",
      { class: "tile" },
      html("span", null, title),
      html("strong", null, value),
      html("small", null, detail),
    );
  const work = time && sum(time.kernels, (kernel) => kernel.flops);
  const kernels = steps.filter((step) => step.code);
  const onHeap = memory.heap_buffers.length;
  return html(
    "div",
    { class: "tiles" },
    time &&
      tile(
        "Inference",
        duration(time.total_ms),
        `median of ${time.runs}, ${counted(time.threads, "thread")}`,
      ),
    time &&
      tile(
        "Work",
        flops(work),
        `${real(work / time.total_ms / 1e6, 3)} of ${real(time.machine_gflops, 3)} GFLOP/s`,
      ),
    tile("Kernels", integer(kernels.length), `from ${counted(nodes.length, "node")}`),
    tile("Weights", bytes(memory.weights_bytes), "as packed"),
    tile(
      "Arena",
      bytes(memory.arena_bytes),
      counted(memory.buffers.length, "buffer") + (onHeap ? `, ${integer(onHeap)} on the heap` : ""),
    ),
    time && tile("Peak memory", bytes(time.peak_rss_bytes), "of the whole process"),
  );
}

function highlightList(report) {
  const item = ({ level, text, view, position }) =>
    html(
      "li",
      { class: level },
      badge(level, level),
      html("p", null, text),
      html(
        "div",
        null,
        nodeLink(report.nodeAt.get(position)),
        html("button", { type: "button", onclick: () => showView(view) }, `${views[view].title} →`),
      ),
    );
  return report.highlights.length
    ? html("ul", { class: "highlights" }, report.highlights.map(item))
    : hint("Nothing.");
}

function operatorTable({ model, time }) {
  const [before, after] = [model.op_counts, model.optimized_op_counts].map(
    (counts) => new Map(Object.entries(counts)),
  );
  const kernels = indexBy(time?.kernels ?? [], (kernel) => [kernel.op]);
  return table({
    label: "operators",
    rows: [...new Set([...before.keys(), ...after.keys(), ...kernels.keys()])],
    sortBy: time ? "Time" : "In the file",
    columns: [
      nameColumn("Operator", (op) => op),
      numberColumn("In the file", (op) => before.get(op) ?? 0, integer),
      numberColumn("Optimised", (op) => after.get(op) ?? 0, integer, {
        help: "Nodes that were folded count as nothing",
      }),
      time &&
        numberColumn("Kernels", (op) => kernels.get(op)?.length ?? 0, integer, {
          help: "That are built around it",
        }),
      time &&
        shareColumn(
          "Time",
          (op) => sum(kernels.get(op) ?? [], (kernel) => kernel.ms) / (time.kernel_ms || 1),
        ),
    ].filter(Boolean),
  });
}

function setting(report) {
  const { model } = report;
  const lines = (items, show) =>
    items.length && inBatches(items, 8, (item) => html("div", { class: "lines" }, show(item)));
  const port = ({ name, type }) => [
    html("code", null, name),
    " ",
    html("span", { class: "hint" }, type),
  ];
  const disabled = report.disabled_rewrites.length
    ? `, without ${report.disabled_rewrites.join(", ")}`
    : "";
  return definitions([
    ["Inputs", lines(model.inputs, port)],
    ["Outputs", lines(model.outputs, port)],
    [
      "Sizes",
      Object.entries(model.dims)
        .map(([name, size]) => `${name} = ${size}`)
        .join(", "),
    ],
    [
      "Notes",
      lines([...report.notes, ...model.remarks.map((remark) => remark.text)], (text) => text),
    ],
    ["Warnings", lines(model.warnings, (text) => text)],
    ["Producer", model.producer.trim()],
    [
      "Opsets",
      Object.entries(model.opsets)
        .map(([domain, version]) => `${domain || "ai.onnx"} ${version}`)
        .join(", "),
    ],
    [
      "Compiled",
      `by Glassine ${report.version} at -O${report.optimized ? 2 : 0} for ${report.cpu}${disabled}`,
    ],
  ]);
}

function summaryView(report) {
  return [
    figures(report),
    section("What stands out", highlightList(report)),
    html(
      "div",
      { class: "columns" },
      section("Operators", operatorTable(report)),
      section("The model and its run", setting(report)),
    ),
    hint(
      "Keys: 1 to 7 for the views, / to find a node, the arrows in tables and charts, Enter for a node's story, [ and ] for its neighbours, and Esc to close it.",
    ),
  ];
}
