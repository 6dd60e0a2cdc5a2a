// The sections below the findings. Each gives nothing if it has no data.

function part(title, about, control, ...content) {
  return html("div.part", {}, heading("h3", title, about, control), content);
}

function heatPart({axis}, title, about, bands, noun) {
  if (!bands.length) return null;
  const {chart, key} = heatMap(axis, bands, noun, 120);
  return part(title, about, key, chart);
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
    heading("h2", "Activity over time", "click or drag on a chart to narrow the tables to that time"), strips,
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
    ({name: taskName(own[0]), pid: own[0].pid, comm: own[0].comm,
      colour: seriesColour(index), values: addUp(own.filter(chosen), steps)}));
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
  waits: {title: "Where threads waited", about: "width is time off the CPU", measure: "time", show: duration},
  time: {title: "Time in kernel functions", about: "width is time", measure: "time", show: duration},
  call_time: {title: "Time in system calls, by caller", about: "width is time", measure: "time", show: duration},
  stack_time: {title: "Time in file calls, by kernel stack", about: "width is time", measure: "time", show: duration},
  calls: {title: "Number of kernel function calls", about: "width is a count, not time", measure: "calls",
    show: number => plural(number, "call")},
  stacks: {title: "Number of events, by stack", about: "width is a count, not time", measure: "events",
    show: number => plural(number, "event")},
};

function flameSection(report, flame, index) {
  const {title, about, measure, show} = FLAMES[flame.graph];
  const frames = report.rows("frames").filter(frame => frame.graph === flame.graph);
  const {graph, controls} = flameGraph(frames, flame.total, measure, show);
  return card(`flame-${flame.graph}`, index ? null : "Flame graph",
    heading("h2", title, `${about}; click to zoom`, controls), graph,
    flame.left_out > 0 && note(`The ${count(flame.left_out)} narrowest frames are left out.`));
}

// How the tables that the page knows are shown. Any other comes last, as text would show it.
function tablePlans(report) {
  const call = "syscall function duration time ret comm pid path peer why";
  const known = [
    {section: "unfinished", label: "Unfinished", title: "Calls that had not returned at the end",
      keys: "syscall duration time comm pid tid path peer"},
    {section: "slow_work", label: "Slowest", title: "Slowest calls", about: "without those whose job is to wait", keys: call},
    {section: "slow_ios", label: !report.rows("slow_work").length && "Slowest",
      keys: "op bytes q2c q2d time error device comm pid path"},
    {section: "slow_calls", id: "long_waits", title: "Longest waits", about: "often for something to do", keys: call,
      only: report.isWait},
    {section: "time", label: "Time"},
    {section: "syscalls", label: "Calls", title: "System calls", about: "by total time"},
    {section: "functions", label: "Functions"},
    {section: "tasks", label: "Processes", title: "Processes", about: "by time in system calls; choose one to narrow the other tables",
      keys: "comm pid container calls errors total"},
    {section: "files", label: "Files", title: "Files", about: "as programs saw them, cached or not",
      keys: "path read_bytes write_bytes opens syncs total"},
    {section: "peers", label: "Peers"},
    {section: "owners", about: "each layer of a stack has its own rows", keys: "comm pid container device kind reason read_bytes write_bytes"},
    {section: "disk_files", title: "Disk I/O by file", about: "what reached the device", keys: "path device kind read_bytes write_bytes"},
    {section: "disks", title: "All devices", about: "the busiest have charts above", keys: "device read_bytes write_bytes reads writes flushes errors",
      only: () => report.rows("disks").length > report.rows("charted").length},
  ];
  const others = report.rows("tables").filter(({of}) => !known.some(({section}) => section === of));
  return [...known, ...others.map(({of}) => ({section: of}))];
}

function sections(report) {
  return [
    activitySection(report),
    report.rows("charted").flatMap(({device}) => report.disk(device) ?? [])
      .map((disk, index) => diskSection(report, disk, index)),
    report.rows("flames").map((flame, index) => flameSection(report, flame, index)),
    tablePlans(report).map(plan => answerSection(report, plan)),
  ].flat().filter(Boolean);
}
