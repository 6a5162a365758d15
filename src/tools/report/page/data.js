// Unpacks what PageData.cpp wrote, and links nodes, steps, tensors and buffers to each other.
"use strict";

const parts = document.getElementById("parts").textContent.split("\n");

async function unpack(number) {
  const text = atob(parts[number]);
  const packed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; ++index) packed[index] = text.charCodeAt(index);
  return new Response(
    new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

/** JSON has words for the numbers that are not finite. */
const toNumber = (value) => ({ nan: NaN, inf: Infinity, "-inf": -Infinity })[value] ?? value ?? NaN;

/** For the model, and for the one that it was compared with. */
function indexNodes(model) {
  // A loop that was unrolled lists its nodes once for each iteration.
  model.nodeAt = new Map();
  for (const node of model.nodes) {
    const first = model.nodeAt.get(node.position);
    if (first) first.outputs.push(...node.outputs);
    else
      model.nodeAt.set(
        node.position,
        Object.assign(node, { index: model.nodeAt.size, steps: [], findings: [], errors: [] }),
      );
  }
  model.nodes = [...model.nodeAt.values()];
  model.makers = indexBy(model.nodes, (node) => node.outputs);
  model.readers = indexBy(model.nodes, (node) => node.inputs);
}

function linkNodes(report) {
  indexNodes(report);
  const named = indexBy(report.nodes, (node) => [node.name]);
  report.nodeOf = ({ node, tensor }) =>
    report.makers.get(tensor)?.find((maker) => maker.name === node) ?? named.get(node)?.[0];
}

function linkSteps(report) {
  report.steps.forEach((step, number) => {
    step.number = number;
    step.nodes = step.nodes.map((position) => report.nodeAt.get(position)).filter(Boolean);
    for (const node of step.nodes) node.steps.push(step);
  });
  if (!report.time) return;
  for (const kernel of report.time.kernels) {
    const step = report.steps[kernel.number];
    step.time = Object.assign(kernel, { name: step.name, nodes: step.nodes });
  }
}

function linkTensors(report) {
  report.tensorNamed = new Map(report.tensors.map((tensor) => [tensor.name, tensor]));
  for (const tensor of report.tensors) {
    for (const key of ["min", "max", "mean", "std"]) tensor[key] = toNumber(tensor[key]);
    tensor.node = (report.makers.get(tensor.name) ?? report.readers.get(tensor.name))?.[0];
  }
  for (const check of [report.nan_check, report.float16_check]) {
    check.sources = new Set(check.findings.map((finding) => finding.tensor));
    for (const finding of check.findings)
      report.nodeOf(finding)?.findings.push({ ...finding, check });
  }
  report.float16_check.kept = new Set(report.float16_check.keep_in_float32);
  for (const tensor of report.tensors) tensor.risk = riskOf(tensor, report);
}

function linkBuffers({ memory, makers, steps, tensorNamed }) {
  for (const buffer of memory.heap_buffers) {
    // Only the run tells its size, and only if it holds one of the model's tensors.
    const tenants = [buffer.name, ...buffer.later]
      .map((name) => tensorNamed.get(name))
      .filter(Boolean);
    Object.assign(buffer, {
      isOnHeap: true,
      offset: NaN,
      bytes: buffer.bytes || (tenants[0]?.bytes ?? NaN),
    });
  }
  memory.all = [...memory.buffers, ...memory.heap_buffers];
  for (const buffer of memory.all)
    buffer.node = makers.get(buffer.name)?.[0] ?? steps[buffer.first]?.nodes[0];
  memory.usedBy = indexBy(memory.all, (buffer) => buffer.users);
}

function linkErrors(report) {
  for (const row of report.diff?.nodes ?? []) {
    for (const side of [row.own, row.total])
      for (const key in side) side[key] = toNumber(side[key]);
    row.subject = report.nodeOf(row);
    row.subject?.errors.push(row);
  }
}

function linkChanges({ diff, nodeOf }) {
  if (!diff?.other) return;
  indexNodes(diff.other);
  for (const change of diff.other.changes) {
    const ours = change.kind === "removed" ? undefined : nodeOf(change);
    const theirs = diff.other.nodeAt.get(change.other_position);
    Object.assign(change, { ours, theirs });
    if (ours) Object.assign(ours, { change, counterpart: theirs });
    if (theirs) Object.assign(theirs, { change, counterpart: ours, errors: ours?.errors ?? [] });
  }
  // The sample that was compared may have taken a branch that the page's has not.
  diff.other.changes = diff.other.changes.filter((change) => change.ours ?? change.theirs);
}

async function loadReport() {
  const report = await unpack(parts.length - 1);
  for (const link of [linkNodes, linkSteps, linkTensors, linkBuffers, linkErrors, linkChanges])
    link(report);
  for (const pass of report.passes) pass.functions = new Map(pass.functions);
  return report;
}
