// Every node of the model, as a table and behind the search box of the header.
"use strict";

const searchTextOf = (node) =>
  [node.name, node.op, node.module, node.source, ...node.outputs].join(" ");

/** The step that is built around the node, or else the first that it is fused into. */
const mainStepOf = (node) => node.steps.findLast((step) => step.nodes[0] === node) ?? node.steps[0];

/** In milliseconds, of the kernels that are built around the node. */
const ownTimeOf = (node) =>
  sum(node.steps, (step) => (step.nodes[0] === node ? (step.time?.ms ?? 0) : 0));

/** In a few words, what became of a node. */
function fateOf(node) {
  const step = mainStepOf(node);
  if (step) return `${step.nodes[0] === node ? "runs" : "fused"} in step ${step.number}`;
  const topics = node.remarks.filter((remark) => !remark.declined).map((remark) => remark.topic);
  if (node.op === "Constant" || topics.includes("fold-constant")) return "a constant";
  if (topics.includes("shape")) return "settled on import";
  return topics.includes("dead-code") ? "not needed" : "needs no kernel";
}

function nodesView({ nodes, time }) {
  return section(
    "Nodes",
    table({
      label: "nodes",
      rows: nodes,
      nodesOf: (node) => [node],
      searchText: (node) => `${searchTextOf(node)} ${fateOf(node)}`,
      columns: [
        numberColumn("#", (node) => node.index, String),
        nameColumn("Node", (node) => node.name),
        { title: "Operator", value: (node) => node.op },
        nameColumn("Module", (node) => node.module, { isMinor: true }),
        nodes.some((node) => node.source) &&
          nameColumn("Source", (node) => node.source, { isMinor: true }),
        { title: "Fate", value: fateOf },
        time &&
          numberColumn("ms", ownTimeOf, (ms) => (ms ? milliseconds(ms) : ""), {
            help: "Of the kernels that are built around it",
          }),
      ].filter(Boolean),
    }),
  );
}

function startFinder({ nodes }) {
  const [input, list] = document.getElementById("finder").children;
  const maxShown = 12;
  let [found, current] = [[], 0];

  function show() {
    // On mousedown, since the box loses the focus and hides the list before a click.
    const option = (node, index) =>
      html(
        "li",
        {
          id: `match${index}`,
          role: "option",
          "aria-selected": `${index === current}`,
          onmousedown: () => pick(node),
        },
        shortName(node.name),
        html("span", { class: "hint" }, node.op),
      );
    setChildren(
      list,
      found.length ? found.map(option) : html("li", { class: "hint" }, "No node matches"),
    );
    list.hidden = !input.value;
    fill(
      input,
      { "aria-expanded": `${!list.hidden}`, "aria-activedescendant": `match${current}` },
      [],
    );
  }

  function search(query) {
    input.value = query;
    const matches = matcher(query);
    const exact = nodes.filter((node) => node.name === query);
    found = [...new Set([...exact, ...nodes.filter((node) => matches(searchTextOf(node)))])].slice(
      0,
      maxShown,
    );
    current = 0;
    show();
  }

  function pick(node) {
    search("");
    chooseNode(node);
  }

  input.addEventListener("input", () => search(input.value));
  input.addEventListener("blur", () => search(""));
  input.addEventListener("keydown", (event) => {
    const distance = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (list.hidden || !found.length || !(distance || event.key === "Enter")) return;
    event.preventDefault();
    if (!distance) return pick(found[current]);
    current = (current + distance + found.length) % found.length;
    show();
  });
}
