// The drawn graph: of the model, or of it and the model that it was compared with.
"use strict";

/** Opens the groups that hold most of the model, so that no lone box hides all the rest. */
function unfoldWrappers(root, { opened }) {
  const isMost = (child) => child.children && 2 * child.nodes.length > root.nodes.length;
  for (let group = root.children.find(isMost); group; group = group.children.find(isMost))
    opened.add(group.key);
}

function unfoldAll(group, folding) {
  folding.opened.add(group.key);
  for (const child of group.children) if (child.children) unfoldAll(child, folding);
}

function changeTable({ diff }, chooseOther) {
  const rows = diff.other.changes.filter((change) => change.kind !== "same");
  if (!rows.length) return hint("The two models have the same nodes and weights.");
  const nodeOf = (change) => change.ours ?? change.theirs;
  const detailsOf = (change) => change.details.join("; ");
  return table({
    label: "changes",
    rows,
    nodesOf: (change) => (change.ours ? [change.ours] : []),
    choose: (change) => (change.ours ? showInGraph(change.ours) : chooseOther(change.theirs)),
    searchText: (change) => `${searchTextOf(nodeOf(change))} ${change.kind} ${detailsOf(change)}`,
    columns: [
      nameColumn("Node", (change) => nodeOf(change).name),
      { title: "Operator", value: (change) => nodeOf(change).op },
      { title: "Change", value: (change) => change.kind },
      { title: "Details", value: detailsOf, class: "wide lines" },
    ],
  });
}

function graphView(report) {
  const { diff } = report;
  const folding = { opened: new Set(), shown: new Map() };
  const colourings = colouringsFor(report);
  const firstFault = diff?.first && report.nodeOf(diff.first);
  let [colouring] = colourings;
  /** The other model's node that was chosen, and the nodes that the search has found. */
  let [otherChosen, found] = [null, new Set()];

  const key = html("div", { class: "cells" });
  const status = html("span", { class: "hint", role: "status" });
  const everything = html("input", { type: "checkbox", onchange: refold });
  const search = html("input", {
    type: "search",
    placeholder: "Mark nodes, then Enter",
    "aria-label": "Mark nodes in the graph",
    oninput: markMatches,
    onkeydown: (event) => event.key === "Enter" && goToNextMatch(),
  });

  const paneOf = (model, title, onChoose, typeOf) => ({
    model,
    title,
    ...drawing({ label: `The graph of ${title}`, folding, typeOf, onChoose, onFold: draw }),
  });
  const ours = paneOf(
    { ...report.model, nodes: report.nodes, makers: report.makers, readers: report.readers },
    report.title || "the model",
    chooseNode,
    (name) => report.tensorNamed.get(name)?.type,
  );
  const theirs =
    diff?.other &&
    paneOf(diff.other, diff.against.replace(/^'(.*)'$/s, "$1"), chooseOther, () => null);
  const panes = [theirs, ours].filter(Boolean);

  function refold() {
    for (const pane of panes) {
      const results = new Set(pane.model.outputs.map((port) => port.name));
      const isDrawn = (node) =>
        everything.checked ||
        !(node.is_constant || node.is_shape) ||
        node.outputs.some((name) => results.has(name));
      pane.root = foldModel(pane.model, isDrawn);
      pane.setRoot(pane.root);
      unfoldWrappers(pane.root, folding);
    }
    draw();
  }

  function draw() {
    for (const pane of panes) pane.draw();
    paint();
  }

  function paint() {
    const marks = panes.flatMap((pane) => pane.marks());
    for (const mark of marks) mark.look = colouring.describe(mark.nodes);
    // An open group has all that is in it, so it would make the rest look pale.
    const mostOf = (some) => greatest(some, (mark) => mark.look.amount ?? 0, 0);
    const most = mostOf(marks.filter((mark) => !mark.isOpen && !mark.isCell));
    const mostOfCells = mostOf(marks.filter((mark) => mark.isCell));
    const chosen = otherChosen ?? page.node;
    const picked = [chosen, chosen?.counterpart];
    const kernel = chosen && mainStepOf(chosen);
    for (const { element, figure, nodes, look, isOpen, isCell } of marks) {
      const level = look.level ?? (look.amount ?? 0) / ((isCell ? mostOfCells : most) || 1);
      element.dataset.mark = (!isOpen && look.mark) || "";
      element.style.setProperty("--level", isOpen ? 0 : level);
      if (figure) figure.textContent = look.text ?? "";
      const has = (test) => !isOpen && nodes.some(test);
      const states = {
        picked: has((node) => picked.includes(node)),
        fused: has((node) => kernel && mainStepOf(node) === kernel),
        faulty: has((node) => firstFault && [node, node.counterpart].includes(firstFault)),
        found: has((node) => found.has(node)),
      };
      for (const [state, holds] of Object.entries(states)) element.classList.toggle(state, holds);
    }
    setChildren(
      key,
      colouring.legend(most),
      legend(["outline", "one kernel"], ...(firstFault ? [["fault", "the first fault"]] : [])),
    );
  }

  /** For a node that only one model has: the other's node that is nearest before it, if any is. */
  function nearCounterparts(node) {
    const { model, root } = panes.find((pane) => pane.root.leaves.has(node));
    const before = model.nodes.findLast(
      (one) => one.index < node.index && one.counterpart && root.leaves.has(one),
    );
    return before ? [before.counterpart] : [];
  }

  /** Unfolds both graphs as far as the node and its counterpart, and scrolls to them. */
  function reveal(node) {
    const both = [node, node.counterpart].filter(Boolean);
    if (!both.every((one) => panes.some((pane) => pane.root.leaves.has(one)))) {
      everything.checked = true;
      refold();
    }
    const shown = node.counterpart || !theirs ? both : [node, ...nearCounterparts(node)];
    const changes = panes.flatMap((pane) => shown.map(pane.unfoldTo));
    changes.includes(true) ? draw() : paint();
    for (const pane of panes) shown.forEach(pane.goTo);
  }

  function chooseOther(node) {
    if (node.counterpart) return chooseNode(node.counterpart);
    chooseNode(null);
    otherChosen = node;
    status.textContent = `${node.name} (${node.op}) is only in ${diff.against}`;
    reveal(node);
    theirs.focus();
  }

  function markMatches() {
    const matches = matcher(search.value);
    const nodes = search.value.trim() ? panes.toReversed().flatMap((pane) => pane.root.nodes) : [];
    found = new Set(nodes.filter((node) => !node.isPort && matches(searchTextOf(node))));
    status.textContent = search.value.trim() ? `${counted(found.size, "node")} marked` : "";
    paint();
  }

  /** The match that is shown moves to the end of the set, so that Enter goes round them all. */
  function goToNextMatch() {
    const [next] = found;
    if (!next) return;
    found.delete(next);
    found.add(next);
    status.textContent = `${counted(found.size, "node")} marked; showing ${next.name}`;
    reveal(next);
  }

  function setAll(isOpen) {
    folding.opened.clear();
    for (const { root } of panes) (isOpen ? unfoldAll : unfoldWrappers)(root, folding);
    draw();
    for (const { view } of panes) view.centre();
  }

  const button = (text, onclick, label) =>
    html("button", { type: "button", onclick, "aria-label": label, title: label }, text);
  const zoomAll = (change) => () => {
    for (const { view } of panes) change(view);
  };
  const controls = html(
    "div",
    { class: "controls" },
    choice(
      "Colour",
      Object.fromEntries(colourings.map(({ title }, index) => [index, title])),
      (index) => {
        colouring = colourings[index];
        paint();
      },
    ),
    search,
    html(
      "div",
      { class: "cells" },
      button("Fold", () => setAll(false), "Fold all"),
      button("Unfold", () => setAll(true), "Unfold all"),
      button(
        "−",
        zoomAll((view) => view.zoomBy(0.8)),
        "Zoom out",
      ),
      button(
        "+",
        zoomAll((view) => view.zoomBy(1.25)),
        "Zoom in",
      ),
      button(
        "Fit",
        zoomAll((view) => view.fit()),
      ),
    ),
    html("label", null, everything, " Shapes and constants"),
    firstFault && button("Where the values part", () => showInGraph(firstFault)),
    status,
  );

  refold();
  let hasBeenSeen = false;
  views.graph.focus = ours.focus;
  views.graph.update = () => {
    const node = page.node ?? (!hasBeenSeen && theirs && firstFault);
    if (!hasBeenSeen) for (const { view } of panes) view.centre();
    hasBeenSeen = true;
    otherChosen = null;
    node ? reveal(node) : paint();
  };
  return [
    html(
      "div",
      { class: theirs ? "graph paired" : "graph" },
      controls,
      key,
      html(
        "div",
        { class: "panes" },
        panes.map(({ title, element }) =>
          html("div", null, theirs && html("h3", null, shortName(title)), element),
        ),
      ),
    ),
    theirs && section("What has changed", changeTable(report, chooseOther)),
  ];
}
