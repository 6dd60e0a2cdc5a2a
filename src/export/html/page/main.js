// Reads the rows that ktrail wrote into the page, and puts the page together.

function readReport() {
  const lines = document.getElementById("rows").textContent.split("\n").filter(line => line.trim());
  const bySection = groupBy(lines.map(line => JSON.parse(line)), row => row.section);
  const rows = section => bySection.get(section) ?? [];
  const [trace] = rows("trace");
  const disk = device => rows("disks").find(row => row.device === device);
  const axis = {
    since: trace.since,
    until: trace.since + trace.length,
    step: trace.step,
    steps: Math.floor(trace.length / trace.step) + 1,
    losses: rows("losses").map(loss => ({since: loss.since - trace.start, until: loss.until - trace.start})),
  };
  return {
    trace, axis, rows, disk,
    total: section => rows("totals").find(row => row.of === section)?.count,
    when: time => moment(time - trace.start, Math.max(trace.length / 1000, 1), axis.until),
    errorName: result => rows("errors")[0].names[result],
    deviceName: device => disk(device)?.name ?? device,
  };
}

function pageTitle({command, host, format}) {
  if (command) return command.length > 160 ? `${command.slice(0, 160)}…` : command;
  if (!["ktr", "live"].includes(format)) return `Trace from ${format}`;
  return host ? `Trace of ${host}` : "Trace";
}

function header({trace}) {
  const fact = (value, label) => html("span", {}, html("b", {}, value), label);
  const began = trace.wall_start && new Date(trace.wall_start / 1e6).toISOString().slice(0, 19).replace("T", " ");
  return html("header", {},
    html("div.brand", {}, "ktrail report"),
    html("h1", {}, pageTitle(trace)),
    html("div.facts", {},
      trace.length > 0 && fact(duration(trace.length)),
      fact(count(trace.events), `${trace.events === 1 ? " event" : " events"}${trace.gaps ? "" : ", none lost"}`),
      trace.host && html("span", {}, `host ${trace.host}`),
      trace.kernel && html("span", {}, `Linux ${trace.kernel}`),
      trace.cpus && html("span", {}, plural(trace.cpus, "CPU")),
      began && html("span", {}, `${began} UTC`),
      trace.selection && html("span", {}, "selected by ", code(trace.selection))));
}

function navigation(cards) {
  const links = cards.filter(section => section.dataset.label).map(section =>
    html("a", {href: `#${section.id}`}, section.dataset.label));
  return html("nav", {}, links.length > 2 && links);
}

function main() {
  const report = readReport();
  const cards = sections(report);
  document.title = `ktrail: ${pageTitle(report.trace)}`;
  document.body.append(
    header(report), navigation(cards),
    html("main", {}, findings(report, cards.length > 0), cards),
    html("footer", {}, `Made by ktrail ${report.trace.version}. Times count from the start of the trace.`),
    tip);
  fitCharts();
  new ResizeObserver(() => requestAnimationFrame(fitCharts)).observe(document.body);
  addEventListener("scroll", hideTip);
}

main();
