// The frame: views, the chosen node, keys and the theme. The address keeps the first two.
"use strict";

/** Once it is made, a view may have `update`, for a newly chosen node, and `focus`. */
const views = {
  summary: { title: "Summary", make: summaryView },
  time: { title: "Time", make: timeView },
  memory: { title: "Memory", make: memoryView },
  passes: { title: "Passes", make: passesView },
  ranges: { title: "Ranges", make: rangesView },
  error: { title: "Error", make: (report) => [quantizationSection(report), errorView(report)] },
  graph: { title: "Graph", make: graphView },
  nodes: { title: "Nodes", make: nodesView },
};

/** A notebook opens the page at its graph. */
const firstView = document.body.dataset.view ?? "summary";

const page = {
  report: null,
  view: "summary",
  node: null,
  /** What had the focus before the story. */
  opener: null,
  story: document.getElementById("story"),
  /** The nodes that each row, mark or line is about. */
  subjects: new WeakMap(),
};

/** Has the element stand out while one of the nodes is chosen. */
function standFor(element, nodes) {
  page.subjects.set(element, nodes);
  element.classList.add("subject");
  element.classList.toggle("chosen", nodes.includes(page.node));
  return element;
}

function saveAddress() {
  const address = `#${page.view}${page.node ? `/${page.node.position}` : ""}`;
  if (address !== (location.hash || `#${firstView}`)) location.hash = address;
}

function setView(name) {
  page.view = name;
  for (const [key, view] of Object.entries(views)) {
    fill(view.tab, { "aria-selected": `${key === name}`, tabindex: key === name ? 0 : -1 }, []);
    view.panel.hidden = key !== name;
  }
  const { panel, make } = views[name];
  if (!panel.firstChild) setChildren(panel, make(page.report));
  views[name].update?.();
}

function setNode(node) {
  if (node === page.node) return;
  page.node = node;
  for (const element of document.querySelectorAll(".subject"))
    standFor(element, page.subjects.get(element));
  raiseChosenMarks(document);
  page.story.hidden = !node;
  setChildren(page.story, node && storyOf(page.report, node)).scrollTop = 0;
  views[page.view].update?.();
}

function showView(name) {
  setView(name);
  views[name].tab.focus();
  saveAddress();
}

/** Null closes the story. */
function chooseNode(node) {
  if (!page.story.contains(document.activeElement)) page.opener = document.activeElement;
  setNode(node);
  const target = node ? page.story : page.opener;
  // The graph is drawn again as it unfolds.
  if (target?.isConnected) target.focus();
  else views[page.view].focus?.();
  saveAddress();
}

function showInGraph(node) {
  setNode(node);
  setView("graph");
  views.graph.focus();
  page.opener = document.activeElement;
  saveAddress();
}

function followAddress() {
  const [view, position] = location.hash.slice(1).split("/");
  setView(Object.hasOwn(views, view) ? view : firstView);
  setNode(page.report.nodeAt.get(parseInt(position, 10)) ?? null);
}

function startTabs() {
  const names = Object.keys(views);
  const onkeydown = ({ key }) => {
    const distance = { ArrowRight: 1, ArrowLeft: -1 }[key];
    if (distance) showView(names.at((names.indexOf(page.view) + distance) % names.length));
  };
  for (const [name, view] of Object.entries(views)) {
    view.tab = html(
      "button",
      {
        type: "button",
        role: "tab",
        id: `${name}-tab`,
        "aria-controls": `${name}-view`,
        onclick: () => showView(name),
        onkeydown,
      },
      view.title,
    );
    view.panel = html("div", {
      role: "tabpanel",
      id: `${name}-view`,
      "aria-labelledby": `${name}-tab`,
    });
    document.getElementById("tabs").append(view.tab);
    document.getElementById("views").append(view.panel);
  }
}

function startTheme() {
  const button = document.getElementById("theme");
  const preference = matchMedia("(prefers-color-scheme: dark)");
  const set = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    button.textContent = isDark ? "Light" : "Dark";
  };
  button.addEventListener("click", () => set(document.documentElement.dataset.theme !== "dark"));
  preference.addEventListener("change", () => set(preference.matches));
  set(preference.matches);
}

function handleKey(event) {
  const isTyping = event.target.matches("input:not([type=radio], [type=checkbox])");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const view = Object.keys(views)[event.key - 1];
  const neighbour =
    page.node && page.report.nodes[page.node.index + { "[": -1, "]": 1 }[event.key]];
  const subject = page.subjects.get(event.target)?.[0] ?? page.node;
  if (isTyping) {
    // The browser clears a search box that has text.
    if (event.key === "Escape" && !event.target.value) views[page.view].tab.focus();
    return;
  }
  if (event.key === "Escape" && page.node) chooseNode(null);
  else if (event.key === "/") document.querySelector("#finder input").focus();
  else if (event.key === "g" && subject) showInGraph(subject);
  else if (view) showView(view);
  else if (neighbour) chooseNode(neighbour);
  else return;
  event.preventDefault();
}

async function start() {
  startTheme();
  page.report = await loadReport();
  const title = page.report.title || "model";
  document.title = `${title}: Glassine report`;
  setChildren(document.getElementById("title"), shortName(title));
  startTabs();
  startFinder(page.report);
  followAddress();
  addEventListener("hashchange", followAddress);
  document.addEventListener("keydown", handleKey);
}

start().catch((error) => {
  setChildren(
    document.getElementById("views"),
    hint(`This report cannot be shown. It may be damaged, or the browser too old: ${error}`),
  );
  throw error;
});
