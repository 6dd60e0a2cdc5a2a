// The sections below the findings. Each gives nothing if it has no data.

function part(title, about, control, ...content) {
  return html("div.part", {}, heading("h3", title, about, control), content);
}

function heatPart({axis}, title, about, bands, noun) {
  if (!bands.length) return null;
  const {chart, key} = heatMap(axis, bands, noun, 120);
  return part(title, about, key, chart);
}

function groupBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return groups;
}

function activitySection(report) {
  const strips = [...groupBy(report.rows("activity"), row => row.strip)].map(([title, rows]) => {
    const layers = rows.map((row, index) => ({...row, colour: seriesColour(index)}));
    return part(title, count(sum(rows.map(row => sum(row.values)))),
      layers.length > 1 && html("span.legend.control", {}, legend(layers)),
      rateChart(report.axis, {label: title, height: 40, series: () => layers}));
  });
  const heat = report.rows("heat").filter(band => band.device == null);
  return strips.length > 0 && card("activity", "Activity",
    heading("h2", "Activity over time"), strips,
    heatPart(report, "System call latency", "by when each call began", heat, "call"));
}

function addUp(rows, steps) {
  return Array.from({length: steps}, (_, step) => sum(rows.map(row => row.values[step] ?? 0)));
}

// The rows without a `kind` are the device's total; what the processes leave of it is "others".
function throughputLayers(rows, op, steps) {
  const chosen = row => !op || row.op === op;
  const processes = groupBy(rows.filter(row => row.kind != null), row => `${row.kind} ${taskName(row)}`);
  const layers = [...processes.values()].map((own, index) =>
    ({name: taskName(own[0]), colour: seriesColour(index), values: addUp(own.filter(chosen), steps)}));
  const named = addUp(layers, steps);
  const rest = addUp(rows.filter(row => row.kind == null && chosen(row)), steps)
    .map((total, step) => Math.max(total - named[step], 0));
  return [...layers, {name: "others", colour: seriesColour(7), values: rest}]
    .filter(layer => layer.values.some(Boolean));
}

function throughputPart({axis}, rows) {
  let layers = throughputLayers(rows, null, axis.steps);
  const chart = rateChart(axis, {label: "Throughput by process", height: 110, bytes: true, series: () => layers});
  const names = html("div.legend", {}, legend(layers));
  const bothWays = new Set(rows.map(row => row.op)).size > 1;
  return part("Throughput by process", bothWays ? "as queued" : `${rows[0].op}s, as queued`,
    bothWays && choice(["All", "Read", "Write"], index => {
      layers = throughputLayers(rows, [null, "read", "write"][index], axis.steps);
      names.replaceChildren(...legend(layers));
      chart.redraw();
    }), chart, names);
}

const STAGES = {q2c: "In all", q2d: "In the queue", d2c: "At the device"};

function percentiles(rows) {
  const stages = Object.entries(STAGES).flatMap(([stage, name]) =>
    rows.filter(row => row.stage === stage).map(row => ({...row, stage: `${name} (${stage})`})));
  return sortableTable([
    column.text("stage", "Latency"), column.count("count", "Count"),
    ...["min", "mean", "p50", "p90", "p99", "max"].map(key => column.duration(key, key)),
  ], stages).table;
}

function diskFigures(disk) {
  const figure = (value, label, alarm) => html(alarm ? "div.alarm" : "div", {}, html("b", {}, value), " ", note(label));
  return html("div.figures", {},
    disk.reads > 0 && figure(size(disk.read_bytes), `in ${plural(disk.reads, "read")}`),
    disk.writes > 0 && figure(size(disk.write_bytes), `in ${plural(disk.writes, "write")}`),
    disk.discards > 0 && figure(size(disk.discard_bytes), `in ${plural(disk.discards, "discard")}`),
    disk.flushes > 0 && figure(count(disk.flushes), disk.flushes === 1 ? "flush" : "flushes"),
    disk.errors > 0 && figure(count(disk.errors), "failed", true),
    disk.unfinished > 0 && figure(count(disk.unfinished), "not seen to end"));
}

function diskSection(report, disk, index) {
  const [heat, flows, latency] = ["heat", "throughput", "latency"].map(section =>
    report.rows(section).filter(row => row.device === disk.device));
  return card(`disk-${index}`, index ? null : "Disks",
    heading("h2", `Disk ${report.deviceName(disk.device)}`, disk.name && disk.device, diskFigures(disk)),
    heatPart(report, "Latency", "from queue to completion", heat, "I/O"),
    flows.length > 0 && throughputPart(report, flows),
    latency.length > 0 && html("div.part", {}, percentiles(latency)));
}

const FLAMES = {
  time: {title: "Time in kernel functions", measure: "time", show: duration},
  calls: {title: "Kernel function calls", measure: "calls", show: count},
  stacks: {title: "Where events came from", measure: "events", show: count},
};

function flameSection(report, flame, index) {
  const {title, measure, show} = FLAMES[flame.graph];
  const frames = report.rows("frames").filter(frame => frame.graph === flame.graph);
  const {graph, search} = flameGraph(frames, flame.total, measure, show);
  return card(`flame-${flame.graph}`, index ? null : "Flame graph",
    heading("h2", title, `width is ${measure}; click to zoom`, search), graph,
    flame.left_out > 0 && note(`The ${count(flame.left_out)} narrowest frames are left out.`));
}

function tableSection(report, section, label, title, about, kinds, reshape = () => ({})) {
  const rows = report.rows(section).map(row => ({...row, ...reshape(row)}));
  if (!rows.length) return null;
  const {table, filter} = sortableTable(kinds, rows, report.total(section));
  return card(section, label, heading("h2", title, about, filter), table);
}

const BYTES_COLUMNS = [
  column.barred(column.size("read_bytes", "Read"), "write_bytes"),
  column.barred(column.size("write_bytes", "Written"), "read_bytes"),
];

function diskTables(report) {
  const device = row => ({device: report.deviceName(row.device)});
  const where = [column.text("device", "Device"), column.text("kind", "Kind")];
  return [
    report.rows("disks").length > report.rows("charted").length &&
      tableSection(report, "disks", null, "All devices", "the busiest have charts above", [
        where[0], ...BYTES_COLUMNS, column.count("reads", "Reads"), column.count("writes", "Writes"),
        column.count("flushes", "Flushes"), column.errors("errors", "Failed")], device),
    tableSection(report, "owners", null, "Disk I/O by process", "each layer of a stack has its own rows",
      [column.name("comm", "Process"), column.id("pid", "PID"), ...where, ...BYTES_COLUMNS], device),
    report.rows("disk_files").some(row => row.path != null) &&
      tableSection(report, "disk_files", null, "Disk I/O by file", "what reached the device",
        [column.path("path", "File"), ...where, ...BYTES_COLUMNS], device),
  ];
}

function summaryTables(report) {
  const calls = column.count("calls", "Calls");
  const errors = column.errors("errors", "Errors");
  const total = column.barred(column.duration("total", "Total time"));
  const longest = column.duration("max", "Longest");
  return [
    tableSection(report, "syscalls", "Calls", "System calls", "by total time",
      [column.name("syscall", "Call"), calls, errors, total, column.duration("mean", "Mean"), longest]),
    tableSection(report, "functions", "Functions", "Kernel functions", null,
      [column.name("function", "Function"), calls, total, column.duration("own", "In itself"), longest]),
    tableSection(report, "tasks", "Tasks", "Tasks", "by time in system calls",
      [column.name("comm", "Task"), column.id("pid", "PID"), column.id("tid", "TID"), calls, errors, total]),
    tableSection(report, "files", "Files", "Files", "as programs saw them, cached or not", [
      column.path("path", "File"), ...BYTES_COLUMNS, column.count("opens", "Opens"),
      column.count("syncs", "Syncs"), column.duration("total", "Time")]),
  ];
}

function slowestTables(report) {
  const at = {...column.id("time", "At"), show: report.when};
  const result = (key, title) => ({...column.id(key, title), show: value => report.errorName(value) ?? String(value)});
  const anyCalls = report.rows("slowest").length > 0;
  return [
    tableSection(report, "slowest", "Slowest", "Slowest calls", null, [
      column.name("call", "Call"), column.barred(column.duration("duration", "Duration")), at,
      result("ret", "Result"), column.name("comm", "Task"), column.id("tid", "TID"),
    ], row => ({call: row.syscall ?? row.function})),
    tableSection(report, "slow_ios", anyCalls ? null : "Slowest", "Slowest I/Os", null, [
      column.text("op", "I/O"), column.size("bytes", "Size"), column.barred(column.duration("q2c", "Latency")),
      column.duration("q2d", "In the queue"), at, result("error", "Error"), column.text("device", "Device"),
      column.name("comm", "Process"), column.path("path", "File"),
    ], row => ({device: report.deviceName(row.device), error: row.error || null})),
  ];
}

function sections(report) {
  return [
    activitySection(report),
    report.rows("charted").flatMap(({device}) => report.disk(device) ?? [])
      .map((disk, index) => diskSection(report, disk, index)),
    diskTables(report),
    report.rows("flames").map((flame, index) => flameSection(report, flame, index)),
    summaryTables(report),
    slowestTables(report),
  ].flat().filter(Boolean);
}
