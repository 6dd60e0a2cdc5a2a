// Reads the rows that ktrail wrote into the page, and puts the page together.

function readReport() {
  const lines = document.getElementById("rows").textContent.split("\n").filter(line => line.trim());
  const bySection = groupBy(lines.map(line => JSON.parse(line)), row => row.section);
  const rows = section => bySection.get(section) ?? [];
  const [trace] = rows("trace");
  const [missing] = rows("missing");
  const waiting = new Set(rows("waiting_calls").map(row => row.syscall));
  const disk = device => rows("disks").find(row => row.device === device);
  const axis = {
    since: trace.since,
    until: trace.since + trace.length,
    step: trace.step,
    steps: Math.floor(trace.length / trace.step) + 1,
    losses: rows("losses").map(loss => ({since: loss.since - trace.start, until: loss.until - trace.start})),
  };
  return {
    trace, missing, axis, rows, disk,
    isWait: call => call.waits ?? waiting.has(call.syscall),
    when: time => moment(time - trace.start, Math.max(trace.length / 1000, 1), axis.until),
    errorName: result => rows("errors")[0].names[result],
    deviceName: device => disk(device)?.name ?? device,
  };
}

function pageTitle({command, host, input}) {
  if (command) return command.length > 160 ? `${command.slice(0, 160)}…` : command;
  if (input) return host ? `${input}, a trace of ${host}` : input;
  return host ? `Trace of ${host}` : "Trace";
}

function coveredTime({trace, axis}) {
  const utc = ns => new Date(ns / 1e6).toISOString().slice(0, 19).replace("T", " ");
  const [from, to] = [trace.wall_since, trace.wall_until].map(ns => ns != null && utc(ns));
  const edge = time => moment(time, Math.max(trace.length / 1000, 1), axis.until);
  const sameDay = from && from.slice(0, 10) === to.slice(0, 10);
  return [
    trace.since > 0 && ` from ${edge(axis.since)} to ${edge(axis.until)}`,
    from && `, ${from}${to === from ? "" : ` to ${sameDay ? to.slice(11) : to}`} UTC`,
  ];
}

function header(report) {
  const {trace, missing} = report;
  const fact = (value, label) => html("span", {}, html("b", {}, value), label);
  const whole = !Object.entries(missing).some(([key, value]) => key !== "section" && value);
  return html("header", {},
    html("div.brand", {}, "ktrail report"),
    html("h1", {}, pageTitle(trace)),
    html("div.facts", {},
      trace.length > 0 && fact(duration(trace.length), coveredTime(report)),
      fact(count(trace.events), `${trace.events === 1 ? " event" : " events"}, ${whole ? "none lost" : "incomplete"}`),
      trace.host && html("span", {}, `host ${trace.host}`),
      trace.kernel && html("span", {}, `Linux ${trace.kernel}`),
      trace.cpus && html("span", {}, plural(trace.cpus, "CPU")),
      trace.selection && html("span", {}, "selected by ", code(trace.selection))));
}

function stickyBar(report) {
  const links = [...document.querySelectorAll("[data-label]")].map(section =>
    html("a", {href: `#${section.id}`}, section.dataset.label));
  const bar = html("div", {id: "bar", tabindex: -1}, html("nav", {}, links.length > 2 && links), narrowingBar(report));
  // Whatever the browser scrolls to must stay clear of it. Firefox takes what it covers to be in sight.
  addEventListener("focusin", ({target}) => {
    const covered = !bar.contains(target) && target.getBoundingClientRect().top < bar.getBoundingClientRect().bottom;
    if (covered && target.matches(":focus-visible")) scrollBy(0, target.getBoundingClientRect().top - bar.offsetHeight - 8);
  });
  new ResizeObserver(() => document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`).observe(bar);
  return bar;
}

function main() {
  const report = readReport();
  explainCalls(report);
  const cards = sections(report);
  document.title = `ktrail: ${pageTitle(report.trace)}`;
  document.body.append(
    header(report),
    html("main", {}, alarms(report), whySection(report, cards.map(({id}) => id)),
      findings(report, cards.length > 0), cards),
    html("footer", {}, `Made by ktrail ${report.trace.version}. Times count from the start of the trace.`),
    tip);
  document.querySelector("header").after(stickyBar(report));
  fitCharts();
  new ResizeObserver(() => requestAnimationFrame(fitCharts)).observe(document.body);
  addEventListener("pointerdown", hideTip, true);
  addEventListener("keydown", event => {
    if (event.key === "Tab" || event.key === "Escape") hideTip();
    if (event.key === "Escape" && !event.defaultPrevented && !event.target.value) narrowing.clear();
  });
}

main();
