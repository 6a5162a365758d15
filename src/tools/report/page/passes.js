// The passes, with their times and what each changed.
"use strict";

const contextLines = 2;

async function listing(part) {
  if (part === undefined) return [];
  const { text, nodes } = await unpack(part);
  return text
    .trimEnd()
    .split("\n")
    .map((line, index) => ({ text: line, position: nodes?.[index] }));
}

/** Lines with a `sign`, and in place of each long stretch that is the same, its count as `skipped`. */
function changesBetween(before, after) {
  // Values are numbered in order, so each new op would otherwise change every later line.
  const keys = (lines) => lines.map(({ text }) => text.replace(/%\d+/g, "%"));
  const lines = compareLines(keys(before), keys(after)).map(([old, now]) =>
    now === null
      ? { ...before[old], sign: "-" }
      : { ...after[now], sign: old === null ? "+" : " " },
  );
  const shown = [];
  lines.forEach((line, index) => {
    const near = lines.slice(Math.max(index - contextLines, 0), index + contextLines + 1);
    if (near.some(({ sign }) => sign !== " ")) shown.push(line);
    else if (shown.at(-1)?.skipped) ++shown.at(-1).skipped;
    else shown.push({ skipped: 1 });
  });
  return shown;
}

function showLines(lines, report) {
  const show = ({ text, sign, position, skipped }) => {
    if (skipped) return html("div", { class: "skipped" }, `${counted(skipped, "line")} the same`);
    const node = report.nodeAt.get(position);
    const line = html(
      "div",
      { class: { "+": "added", "-": "removed" }[sign] },
      html("span", { class: "origin" }, nodeLink(node, { tabindex: -1 })),
      html("span", { class: "sign" }, sign),
      html("code", null, text),
    );
    return node ? standFor(line, [node]) : line;
  };
  // It is one stop for Tab, and the arrows move between its nodes.
  function onkeydown(event) {
    const distance = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const links = [...event.currentTarget.querySelectorAll(".link")];
    const next = links[links.indexOf(event.target) + distance];
    if (!next) return;
    next.focus();
    event.preventDefault();
  }
  return html("div", { class: "listing", tabindex: 0, onkeydown }, inBatches(lines, 400, show));
}

async function functionChanges(report, { pass, previous }, name, isWhole) {
  const [before, after] = await Promise.all([
    listing(previous?.functions.get(name)),
    listing(pass.functions.get(name)),
  ]);
  if (isWhole) return showLines(after, report);
  const lines = changesBetween(before, after);
  const count = (sign) => integer(sum(lines, (line) => line.sign === sign));
  return [hint(`Lines added: ${count("+")}. Removed: ${count("-")}.`), showLines(lines, report)];
}

function passDetail(report, row) {
  const { pass, previous, changed } = row;
  const place = html("div");
  function show(isWhole) {
    const names = isWhole ? [...pass.functions.keys()] : changed;
    const state = (name) =>
      !isWhole &&
      (!previous.functions.has(name)
        ? badge("new")
        : !pass.functions.has(name) && badge("removed"));
    const entry = (name) =>
      disclosure(
        [html("code", null, `@${name}`), " ", state(name)],
        () => functionChanges(report, row, name, isWhole),
        name === names[0],
      );
    setChildren(
      place,
      names.length
        ? inBatches(names, 100, entry)
        : hint(isWhole ? "There is no kernel." : "It changed nothing."),
    );
  }
  show(!previous);
  return [
    html(
      "div",
      { class: "heading" },
      html("h2", null, pass.name),
      previous &&
        choice("Show", { changes: "Changes", whole: "All the IR after it" }, (key) =>
          show(key === "whole"),
        ),
    ),
    place,
  ];
}

function passesView(report) {
  const total = sum(report.passes, (pass) => pass.ms);
  const rows = report.passes.map((pass, number) => {
    // Assembly has nothing in common with the IR before it.
    const previous = pass.stage === "asm" ? undefined : report.passes[number - 1];
    const names = new Set([...pass.functions.keys(), ...(previous?.functions.keys() ?? [])]);
    return {
      pass,
      number,
      previous,
      changed: [...names].filter(
        (name) => pass.functions.get(name) !== previous?.functions.get(name),
      ),
    };
  });
  const detail = html("section", { class: "detail" });
  function choose(row) {
    setChildren(detail, passDetail(report, row));
    views.passes.panel.scrollTop = 0;
    for (const cell of list.querySelectorAll("[data-pass]"))
      cell.closest("tr").ariaCurrent = cell.dataset.pass === row.pass.name;
  }
  const list = table({
    label: "passes",
    rows,
    choose,
    columns: [
      numberColumn("#", (row) => row.number, String, { isMinor: true }),
      {
        title: "Pass",
        value: (row) => row.pass.name,
        class: "wide",
        show: ({ pass, changed }) =>
          html(
            "span",
            {
              "data-pass": pass.name,
              class: changed.length ? "cause" : "cause hint",
              title: pass.name,
            },
            pass.name,
          ),
      },
      numberColumn(
        "ms",
        (row) => row.pass.ms,
        (ms) => ms.toFixed(1),
      ),
      { ...shareColumn("Share", (row) => row.pass.ms / total), isMinor: true },
    ],
  });
  choose(rows.find((row) => row.previous && row.changed.length) ?? rows[0]);
  const note = hint(
    `${duration(total)} in all, without packing weights and linking. Grey passes changed nothing.`,
  );
  return html("div", { class: "passes" }, section("Passes", list, note), detail);
}
