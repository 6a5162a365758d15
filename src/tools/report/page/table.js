// The one table of every view: it sorts, searches, and moves between rows by the arrow keys.
"use strict";

const rowsAtOnce = 150;

/** A column of users' names, which shares the width that the others leave. */
function nameColumn(title, value, extra = {}) {
  return { title, value, show: (row) => shortName(value(row)), class: "wide", ...extra };
}

function numberColumn(title, value, format, extra = {}) {
  return {
    title,
    value,
    show: (row) => format(value(row)),
    class: "number",
    isNumber: true,
    ...extra,
  };
}

/** A fraction, over a bar of its length. */
function shareColumn(title, value) {
  const show = (row) =>
    html(
      "span",
      { class: "share" },
      html("i", { style: `width: ${100 * Math.min(value(row), 1)}%` }),
      percent(value(row)),
    );
  return { title, value, show, class: "number", isNumber: true };
}

function sortedRows(rows, column, direction) {
  if (!column) return rows;
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = column.isNumber ? (a, b) => (a > b) - (a < b) : collator.compare;
  // What has no value comes last either way.
  return rows
    .map((row) => [column.value(row), row])
    .sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || direction * compare(a, b))
    .map(([, row]) => row);
}

/**
 * columns: {title, value, show?, class?, isNumber?, help?, isMinor?}. Minor ones go when it is narrow.
 * sortBy: the title of the column to start with, greatest first unless `isAscending`.
 * searchText: if given, there is a search box for it, beside the `controls`.
 * nodesOf: the nodes that a row is about. Choosing the row opens the first, unless there is `choose`.
 */
function table({
  label,
  columns,
  rows,
  sortBy,
  isAscending,
  searchText,
  controls,
  nodesOf,
  choose,
}) {
  let sortColumn = columns.find((column) => column.title === sortBy);
  let direction = isAscending ? 1 : -1;
  let matching = [];
  const open = choose ?? (nodesOf && ((row) => nodesOf(row)[0] && chooseNode(nodesOf(row)[0])));
  const classOf = (column) => `${column.class ?? ""}${column.isMinor ? " minor" : ""}`;

  const body = html("tbody", { onkeydown: moveFocus });
  const more = html("button", { type: "button", class: "more", onclick: extend });
  const count = html("span", { class: "hint", role: "status" });
  const search =
    searchText &&
    html("input", {
      type: "search",
      placeholder: "Search",
      "aria-label": `Search ${label}`,
      oninput: refresh,
    });
  const headings = columns.map((column) =>
    html(
      "th",
      { scope: "col", class: classOf(column), title: column.help },
      html("button", { type: "button", onclick: () => sortOn(column) }, column.title),
    ),
  );

  function sortOn(column) {
    direction = column === sortColumn ? -direction : column.isNumber ? -1 : 1;
    sortColumn = column;
    refresh();
  }

  function makeRow(row) {
    const cells = columns.map((column) =>
      html("td", { class: classOf(column) }, (column.show ?? column.value)(row)),
    );
    const [node] = nodesOf?.(row) ?? [];
    if (node) cells[0].append(graphLink(node, { class: "to-graph", tabindex: -1 }));
    const element = html(
      "tr",
      open && { tabindex: -1, onclick: () => open(row), onfocus: () => setTabStop(element) },
      cells,
    );
    return nodesOf ? standFor(element, nodesOf(row)) : element;
  }

  // One row is in the tab order, so that Tab gets past a long table.
  function setTabStop(row) {
    body.querySelector("tr[tabindex='0']")?.setAttribute("tabindex", -1);
    row?.setAttribute("tabindex", 0);
  }

  function moveFocus(event) {
    const row = event.target;
    if (row.tagName !== "TR") return;
    const distance = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: 20,
      PageUp: -20,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (event.key === "Enter" || event.key === " ") {
      row.click();
    } else if (distance) {
      if (distance > 0 && row === body.lastChild) extend();
      body.rows[
        Math.max(0, Math.min(row.sectionRowIndex + distance, body.rows.length - 1))
      ].focus();
    } else {
      return;
    }
    event.preventDefault();
  }

  function extend() {
    fill(body, null, matching.slice(body.rows.length, body.rows.length + rowsAtOnce).map(makeRow));
    more.hidden = body.rows.length === matching.length;
    more.textContent = `Show more (${integer(matching.length - body.rows.length)} left)`;
  }

  function refresh() {
    const matches = search?.value && matcher(search.value);
    matching = sortedRows(
      matches ? rows.filter((row) => matches(searchText(row))) : rows,
      sortColumn,
      direction,
    );
    count.textContent = `${matches ? `${integer(matching.length)} of ` : ""}${counted(rows.length, "row")}`;
    for (const [index, column] of columns.entries())
      headings[index].setAttribute(
        "aria-sort",
        column !== sortColumn ? "none" : direction > 0 ? "ascending" : "descending",
      );
    body.replaceChildren();
    extend();
    if (open) setTabStop(body.firstChild);
  }

  refresh();
  const element = html(
    "div",
    { class: "table" },
    search && html("div", { class: "controls" }, search, controls, count),
    html(
      "table",
      { "aria-label": label, class: nodesOf && "linked" },
      html("thead", null, html("tr", null, headings)),
      body,
    ),
    more,
  );
  element.setRows = (others) => {
    rows = others;
    refresh();
  };
  return element;
}
