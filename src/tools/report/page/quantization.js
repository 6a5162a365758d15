// What each layer of a model from `glassine quantize` saves in time, and what it costs in error.
"use strict";

/** The notes are part of the model's file, so anyone may have written them. */
function quantizedLayers({ quantization, nodes }) {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  try {
    return JSON.parse(quantization)
      .filter(([, , sqnr, saved]) => Number.isFinite(sqnr) && Number.isFinite(saved))
      .map(([name, format, sqnr, saved]) => ({
        name: String(name),
        format: String(format),
        sqnr,
        saved,
        nodes: byName.has(name) ? [byName.get(name)] : [],
      }));
  } catch {
    return [];
  }
}

function quantizationChart(layers) {
  const [sqnr, saved] = [(layer) => layer.sqnr, (layer) => layer.saved];
  const axis = linearAxis(
    "SQNR in dB: more error is higher",
    least(layers, sqnr) - 5,
    greatest(layers, sqnr) + 5,
  );
  return chart({
    label: "Error against time saved",
    x: linearAxis("ms saved", 1.05 * least(layers, saved, 0), 1.05 * greatest(layers, saved, 0)),
    y: { ...axis, place: (value) => 1 - axis.place(value) },
    marks: layers.map((layer) => ({
      x: layer.saved,
      y: layer.sqnr,
      radius: 4,
      class: layer.format === "float" ? "warning" : "plain",
      isOnTop: layer.format === "float",
      nodes: layer.nodes,
      describe: () => [
        html("b", null, layer.name),
        ` is ${layer.format}; quantised alone, it saves ${real(layer.saved)} ms`,
        ` and leaves ${decibels(layer.sqnr)} dB`,
      ],
    })),
  });
}

function quantizationSection(report) {
  const layers = quantizedLayers(report);
  if (!layers.length) return null;
  return section(
    "Error against time saved",
    hint("What each layer alone does to the outputs and the time, as measured while quantising."),
    legend(["plain", "quantised"], ["warning", "left in float"]),
    quantizationChart(layers),
    table({
      label: "quantised layers",
      rows: layers,
      sortBy: "SQNR",
      isAscending: true,
      nodesOf: (layer) => layer.nodes,
      searchText: (layer) => `${layer.name} ${layer.format}`,
      columns: [
        nameColumn("Node", (layer) => layer.name),
        { title: "Format", value: (layer) => layer.format },
        numberColumn("SQNR", (layer) => layer.sqnr, decibels),
        numberColumn("ms saved", (layer) => layer.saved, real),
      ],
    }),
  );
}
