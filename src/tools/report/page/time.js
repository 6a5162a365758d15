// Time by kernel, module and operator, and the roofline.
"use strict";

/** In billions a second. */
const rate = (amount, ms) => (ms > 0 ? amount / ms / 1e6 : 0);

function describeTime(row, time) {
  return (
    `${duration(row.ms)} (${percent(row.ms / (time.kernel_ms || 1))}), ` +
    `${real(rate(row.flops, row.ms), 3)} GFLOP/s, ${real(rate(row.bytes, row.ms), 3)} GB/s`
  );
}

function roofline(time) {
  // A copy does no arithmetic, so it counts one operation for each four bytes that it stores. That
  // puts it under the slope, at the share of the bandwidth that it reaches.
  const operations = (kernel) => kernel.flops || kernel.bytes / 8;
  const intensity = (kernel) => operations(kernel) / kernel.bytes;
  const speed = (kernel) => rate(operations(kernel), kernel.ms);
  // Those that take next to no time are also the furthest out, and would squeeze the rest.
  const negligible = greatest(time.kernels, (kernel) => kernel.ms) / 500;
  const kernels = time.kernels
    .filter((kernel) => kernel.bytes > 0 && kernel.ms > negligible)
    .sort((a, b) => b.ms - a.ms);
  if (!kernels.length) return hint("No kernel that takes time has known work.");
  const { machine_gflops: peak, machine_gbps: bandwidth } = time;
  const ridge = peak / bandwidth;
  const hasIntegers = kernels.some((kernel) => kernel.integer_operations > 0);
  const top = hasIntegers ? Math.max(peak, time.machine_integer_gops) : peak;
  const [left, right] = [
    least(kernels, intensity, ridge / 4) / 2,
    greatest(kernels, intensity, (top / bandwidth) * 4) * 2,
  ];
  const bottom = least(kernels, speed, left * bandwidth) / 1.5;
  const slope = Math.sqrt(left * ridge);
  const integerRoof = {
    points: [
      [ridge, peak],
      [top / bandwidth, top],
      [right, top],
    ],
    text: `${real(top, 3)} on 8-bit integers`,
  };
  return [
    legend(
      ["plain", "a kernel that takes time, sized by it; a copy counts one FLOP for each element"],
      ["warning", "with a known cause of slowness"],
      ["line", "this machine's limits, which caches and Winograd's method can beat"],
    ),
    chart({
      label: "Roofline",
      height: 260,
      x: logAxis("FLOP per byte", left, right),
      y: logAxis("GFLOP/s", bottom, greatest(kernels, speed, top) * 2),
      guides: [
        {
          points: [
            [left, left * bandwidth],
            [slope, slope * bandwidth],
          ],
          text: `${real(bandwidth, 3)} GB/s`,
          class: "before",
        },
        {
          points: [
            [slope, slope * bandwidth],
            [ridge, peak],
            [right, peak],
          ],
          text: `${real(peak, 3)} GFLOP/s`,
        },
        ...(top > peak ? [integerRoof] : []),
      ],
      marks: kernels.map((kernel) => ({
        x: intensity(kernel),
        y: speed(kernel),
        radius: 2.5 + 7 * Math.sqrt(kernel.ms / kernels[0].ms),
        class: kernel.causes.length ? "warning" : "plain",
        nodes: kernel.nodes,
        describe: () => [
          html("b", null, kernel.name),
          ` ${[describeTime(kernel, time), ...kernel.causes].join("; ")}`,
        ],
      })),
    }),
  ];
}

/** Those that cost the kernels a tenth of their time or more. */
function mainCauses(kernels) {
  const notable = sum(kernels, (kernel) => kernel.ms) / 10;
  const byCause = [...indexBy(kernels, (kernel) => kernel.causes)];
  return byCause
    .filter(([, slowed]) => sum(slowed, (kernel) => kernel.waste_ms) >= notable)
    .map(([cause]) => cause);
}

function groupKernels(kernels, nameOf) {
  return [...indexBy(kernels, (kernel) => [nameOf(kernel)])].map(([name, members]) => ({
    name,
    members,
    causes: mainCauses(members),
    ...Object.fromEntries(
      ["ms", "waste_ms", "flops", "bytes"].map((key) => [
        key,
        sum(members, (kernel) => kernel[key]),
      ]),
    ),
  }));
}

function timeColumns(time) {
  const tenths = (value) => value.toFixed(1);
  const cause = (row) => row.causes.join("; ");
  return [
    numberColumn("ms", (row) => row.ms, milliseconds, { help: "The median of the runs" }),
    shareColumn("Share", (row) => row.ms / (time.kernel_ms || 1)),
    numberColumn("GFLOP/s", (row) => rate(row.flops, row.ms), tenths),
    numberColumn("GB/s", (row) => rate(row.bytes, row.ms), tenths, { isMinor: true }),
    numberColumn("Waste ms", (row) => row.waste_ms, milliseconds, {
      help: "The time beyond what the machine's limits need",
    }),
    {
      title: "Cause",
      value: cause,
      show: (row) => html("span", { class: "cause", title: cause(row) }, cause(row)),
      isMinor: true,
    },
  ];
}

function kernelTable(time, kernels, controls) {
  return table({
    label: "kernels",
    rows: kernels,
    controls,
    sortBy: "ms",
    nodesOf: (kernel) => kernel.nodes,
    searchText: (kernel) =>
      [
        kernel.name,
        kernel.op,
        kernel.module,
        ...kernel.causes,
        ...kernel.nodes.map((node) => node.name),
      ].join(" "),
    columns: [
      numberColumn("#", (kernel) => kernel.number, String),
      { title: "Operator", value: (kernel) => kernel.op },
      nameColumn("Node", (kernel) => kernel.nodes[0]?.name ?? kernel.name),
      numberColumn("Nodes", (kernel) => kernel.nodes.length, integer, {
        isMinor: true,
        help: "How many are fused in it",
      }),
      ...timeColumns(time),
    ],
  });
}

function timeTables(time) {
  const place = html("div");
  const pathOf = (kernel) => (kernel.module || "(no module)").split(/\./);
  const maxDepth = greatest(time.kernels, (kernel) => pathOf(kernel).length, 1);
  const modulesTo = (depth) =>
    groupKernels(time.kernels, (kernel) => pathOf(kernel).slice(0, depth).join("."));

  function showGroups(title, rows, controls) {
    const groups = table({
      label: `${title.toLowerCase()}s`,
      rows,
      controls,
      sortBy: "ms",
      searchText: (group) => group.name,
      columns: [
        nameColumn(title, (group) => group.name),
        numberColumn("Kernels", (group) => group.members.length, integer),
        ...timeColumns(time),
      ],
      choose(group) {
        const show = (view, focus) => setChildren(place, view).querySelector(focus).focus();
        const back = html(
          "button",
          { type: "button", onclick: () => show(groups, "tr[tabindex='0']") },
          `← All ${title.toLowerCase()}s`,
        );
        show(kernelTable(time, group.members, [back, html("code", null, group.name)]), "tbody tr");
      },
    });
    return setChildren(place, groups).firstChild;
  }

  function showModules() {
    // The first depth that says more than that the model has a few parts.
    let depth = 1;
    while (depth < maxDepth && modulesTo(depth).length < 8) ++depth;
    const oninput = ({ target }) =>
      target.validity.valid && groups.setRows(modulesTo(target.valueAsNumber));
    const control = html(
      "label",
      null,
      "Depth ",
      html("input", { type: "number", required: "", min: 1, max: maxDepth, value: depth, oninput }),
    );
    const groups = showGroups("Module", modulesTo(depth), control);
  }

  const show = {
    kernel: () => setChildren(place, kernelTable(time, time.kernels)),
    module: showModules,
    op: () =>
      showGroups(
        "Operator",
        groupKernels(time.kernels, (kernel) => kernel.op),
      ),
  };
  show.kernel();
  const by = choice("Group by", { kernel: "Kernel", module: "Module", op: "Operator" }, (key) =>
    show[key](),
  );
  return html(
    "section",
    null,
    html("div", { class: "heading" }, html("h2", null, "Time by"), by),
    place,
  );
}

function timeView({ time, error }) {
  if (!time)
    return section(
      "Time",
      hint(
        `Nothing was timed, because ${error ? "the run failed" : "the interpreter ran the model"}.`,
      ),
    );
  const totals = hint(
    `A run takes ${duration(time.total_ms)} on ${counted(time.threads, "thread")}: the median of ${time.runs}, with ` +
      `${duration(time.spread_ms)} between the quartiles. Its ${counted(time.kernels.length, "step")} take ${duration(time.kernel_ms)}.`,
  );
  if (!time.kernels.length) return section("Time", hint("The model needs no kernel."));
  return [section("Roofline", totals, roofline(time)), timeTables(time)];
}
