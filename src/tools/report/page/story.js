// All that is known of one node.
"use strict";

function storyHeading(report, node) {
  const button = (text, label, target) =>
    html(
      "button",
      {
        type: "button",
        title: label,
        "aria-label": label,
        disabled: target === undefined && "",
        onclick: () => chooseNode(target),
      },
      text,
    );
  return html(
    "div",
    { class: "heading" },
    html("h2", null, node.name),
    badge(node.op),
    graphLink(node, null, "Graph"),
    html(
      "button",
      {
        type: "button",
        title: "Wider or narrower",
        "aria-label": "Wider or narrower",
        onclick: () => page.story.classList.toggle("wider"),
      },
      "↔",
    ),
    button("↑", "The previous node ( [ )", report.nodes[node.index - 1]),
    button("↓", "The next node ( ] )", report.nodes[node.index + 1]),
    button("✕", "Close ( Esc )", null),
  );
}

function findingLine(report, { check, tensor, index, value, count, cause }) {
  const isNaNCheck = check === report.nan_check;
  const verb = { node: "It makes", given: "It is given", kernel: "Its kernel makes" }[cause];
  return html(
    "p",
    null,
    isNaNCheck ? badge("not finite", "error") : badge("beyond float16", "warning"),
    ` ${verb} ${typeof value === "number" ? real(value) : value} at [${index.join(", ")}] of `,
    html("code", null, tensor),
    `, one of ${counted(count, "such element")}.`,
  );
}

function tensorCard(report, name, isInput) {
  const tensor = report.tensorNamed.get(name);
  const others = (isInput ? report.makers : report.readers).get(name) ?? [];
  const neighbour = (node) =>
    html(
      "div",
      { class: "cells" },
      html("span", { class: "hint" }, isInput ? "from" : "to"),
      nodeLink(node),
    );
  const recomputed = html(
    "span",
    { class: "badge", title: "The run never stores it, so the interpreter made it on the side" },
    "recomputed",
  );
  return html(
    "div",
    { class: "card" },
    html(
      "div",
      { class: "cells" },
      badge(isInput ? "in" : "out"),
      shortName(name),
      html("span", { class: "hint" }, tensor?.type),
    ),
    tensor
      ? html(
          "div",
          null,
          describeRange(tensor),
          " ",
          riskBadge(tensor),
          " ",
          tensor.constant ? badge("constant") : tensor.recomputed && recomputed,
        )
      : hint("The run did not come to it."),
    inBatches(others, 4, neighbour),
  );
}

function remarkList(node) {
  const term = ({ topic, declined }) =>
    declined ? html("span", { class: "declined" }, `${topic} declined`) : topic;
  return node.remarks.length
    ? definitions(node.remarks.map((remark) => [term(remark), remark.text]))
    : hint("None.");
}

function codeOf(report, step) {
  const stages = { kernels: "Kernel IR", loops: "Loop IR", asm: "Assembly" };
  return Object.entries(stages).map(([stage, title]) => {
    const part = report.passes.findLast((pass) => pass.stage === stage).functions.get(step.code);
    return disclosure(title, async () =>
      html("pre", { tabindex: 0, "aria-label": title }, (await unpack(part)).text),
    );
  });
}

function stepCard(report, step, node) {
  const { time } = step;
  const others = step.nodes.filter((other) => other !== node && other.op !== "Constant");
  return html(
    "div",
    { class: "card" },
    html("h4", null, step.name),
    definitions([
      ["Time", time ? describeTime(time, report.time) : report.time && "It did not run."],
      [
        "Waste",
        time &&
          `${duration(time.waste_ms)} beyond the machine's limits, for ${flops(time.flops)} and ${bytes(time.bytes)}`,
      ],
      ["Cause", time?.causes.join("; ")],
      [
        "Fused with",
        others.length && inBatches(others, 6, (other) => html("div", null, nodeLink(other))),
      ],
      [
        "Code",
        step.code && step.code !== step.name && `shared with ${step.code}, whose names it has`,
      ],
    ]),
    step.code && codeOf(report, step),
  );
}

function bufferList({ memory }, node) {
  const buffers = [...new Set(node.steps.flatMap((step) => memory.usedBy.get(step.number) ?? []))];
  if (!buffers.length) return hint("None but the model's inputs, outputs and weights.");
  return table({ label: "its buffers", rows: buffers, columns: bufferColumns(memory) });
}

function storyOf(report, node) {
  const part = (title, ...children) => html("section", null, html("h3", null, title), children);
  const errorCard = (row) =>
    html(
      "div",
      { class: "card" },
      html("div", { class: "cells" }, verdictBadge(row), shortName(row.tensor)),
      definitions([
        ["Its own", describeError(row.own)],
        ["In all", describeError(row.total)],
        ["Worst sample", row.worst_sample],
      ]),
    );
  const tensors = [
    ...node.inputs.map((name) => [name, true]),
    ...node.outputs.map((name) => [name, false]),
  ];
  return [
    storyHeading(report, node),
    definitions([["Module", node.module], ["Source", node.source], ...node.attributes]),
    node.findings.map((finding) => findingLine(report, finding)),
    node.change &&
      node.change.kind !== "same" &&
      part(
        "Change",
        node.counterpart
          ? node.change.details.map((text) => html("p", null, text))
          : hint(`${report.diff.against} has no such node.`),
      ),
    node.errors.length > 0 && part("Error", node.errors.map(errorCard)),
    part(
      node.steps.length > 1 ? "Kernels" : "Kernel",
      node.steps.length
        ? inBatches(node.steps, 4, (step) => stepCard(report, step, node))
        : hint(`None: ${fateOf(node)}.`),
    ),
    part("Remarks", remarkList(node)),
    part(
      "Tensors",
      inBatches(tensors, 12, ([name, isInput]) => tensorCard(report, name, isInput)),
    ),
    node.steps.length > 0 && part("Buffers", bufferList(report, node)),
  ];
}
