// The arena, as offset against time.
"use strict";

const isAtPeak = (buffer, memory) =>
  !buffer.isOnHeap && buffer.first <= memory.peak_step && memory.peak_step <= buffer.last;
const nodesOfBuffer = (buffer) => (buffer.node ? [buffer.node] : []);

function arenaChart({ memory, steps }, isMeasured) {
  // Where each step starts, and where the last ends.
  const edges = [0];
  for (const step of steps) edges.push(edges.at(-1) + (isMeasured ? (step.time?.ms ?? 0) : 1));
  const peak = (edges[memory.peak_step] + edges[memory.peak_step + 1]) / 2;
  return chart({
    label: "The arena",
    height: 340,
    x: isMeasured
      ? linearAxis("Time in the run, ms", 0, edges.at(-1))
      : countingAxis("Step", steps.length),
    y: linearAxis("Offset", 0, memory.arena_bytes, { format: bytes, isBinary: true, leastStep: 1 }),
    guides: [
      {
        points: [
          [peak, 0],
          [peak, memory.arena_bytes],
        ],
        text: "peak",
      },
    ],
    marks: memory.buffers
      .toSorted((a, b) => a.first - b.first)
      .map((buffer) => ({
        x: [edges[buffer.first], edges[buffer.last + 1]],
        y: [buffer.offset, buffer.offset + buffer.bytes],
        class: `outlined ${isAtPeak(buffer, memory) ? "warning" : "plain"}`,
        nodes: nodesOfBuffer(buffer),
        describe: () => [
          html("b", null, buffer.name),
          ` ${bytes(buffer.bytes)} at offset ${integer(buffer.offset)}, from step ${buffer.first} to ${buffer.last}`,
        ],
      })),
  });
}

function heapSection({ memory, steps }) {
  const known = memory.heap_buffers.filter((buffer) => buffer.bytes > 0);
  const changes = new Array(steps.length + 1).fill(0);
  for (const buffer of known) {
    changes[buffer.first] += buffer.bytes;
    changes[buffer.last + 1] -= buffer.bytes;
  }
  let total = 0;
  const live = steps.map((step) => (total += changes[step.number]));
  const peak = greatest(live, (size) => size, 0);
  return section(
    "The heap",
    hint(
      `It has ${counted(memory.heap_buffers.length, "buffer")} whose size depends on data, or that a branch or a loop hands on. `,
      peak > 0 &&
        `Those whose size this run showed, ${integer(known.length)}, took up to ${bytes(peak)} at once.`,
    ),
    peak > 0 &&
      chart({
        label: "The heap",
        height: 180,
        x: countingAxis("Step", steps.length),
        y: linearAxis("Live", 0, peak, { format: bytes, isBinary: true, leastStep: 1 }),
        marks: steps
          .filter((step) => live[step.number] > 0)
          .map(({ name, number, nodes }) => ({
            x: [number, number + 1],
            y: [0, live[number]],
            class: "plain",
            nodes,
            describe: () => [html("b", null, name), ` ${bytes(live[number])} live`],
          })),
      }),
  );
}

function bufferColumns(memory) {
  const orElse = (text, format) => (value) => (Number.isNaN(value) ? text : format(value));
  const later = (buffer) =>
    buffer.later.length > 0 &&
    html(
      "span",
      { class: "badge", title: `Written over it in place:\n${buffer.later.join("\n")}` },
      `+${buffer.later.length} in place`,
    );
  return [
    nameColumn("Buffer", (buffer) => buffer.name, {
      show: (buffer) =>
        html(
          "span",
          { class: "cells" },
          shortName(buffer.name),
          later(buffer),
          isAtPeak(buffer, memory) && badge("peak", "warning"),
        ),
    }),
    numberColumn("Size", (buffer) => buffer.bytes, orElse("unknown", bytes)),
    numberColumn("Offset", (buffer) => buffer.offset, orElse("heap", integer)),
    numberColumn("First", (buffer) => buffer.first, String, {
      help: "The first step at which it is live",
    }),
    numberColumn("Last", (buffer) => buffer.last, String, {
      help: "The last step at which it is live",
    }),
    {
      title: "Bytes for any size",
      value: (buffer) => buffer.formula,
      isMinor: true,
      show: (buffer) => html("span", { class: "cause", title: buffer.formula }, buffer.formula),
    },
  ];
}

function memoryView(report) {
  const { memory, time } = report;
  if (!memory.all.length)
    return section("The arena", hint("The model needs no buffer but its inputs and outputs."));
  const place = html("div", null, memory.arena_bytes > 0 && arenaChart(report, false));
  const axis =
    time &&
    memory.arena_bytes > 0 &&
    choice("Time axis", { steps: "Steps", ms: "Measured time" }, (key) =>
      setChildren(place, arenaChart(report, key === "ms")),
    );
  return [
    html(
      "section",
      null,
      html("div", { class: "heading" }, html("h2", null, "The arena"), axis),
      hint(
        `It takes ${bytes(memory.arena_bytes)}, and no layout could take less than ${bytes(memory.lower_bound_bytes)}.`,
      ),
      memory.arena_bytes > 0 && legend(["plain", "a buffer"], ["warning", "live at the peak"]),
      place,
    ),
    memory.heap_buffers.length > 0 && heapSection(report),
    section(
      "Buffers",
      table({
        label: "buffers",
        rows: memory.all,
        columns: bufferColumns(memory),
        sortBy: "Size",
        nodesOf: nodesOfBuffer,
        searchText: (buffer) => [buffer.name, ...buffer.later].join(" "),
      }),
    ),
  ];
}
