// The answer of `ktrail why`: where the time of a command, a thread or a call went.

const CAUSE_COLOURS = {
  running: 2, cpu: 1, cpu_limit: 1, disk: 0, io_limit: 0, dirty_limit: 0, memory: 4, timer: 6, network: 3, device: 5,
};
// Where to look next, for each cause: the first of these sections that the page has.
const CAUSE_SECTIONS = {
  running: "time syscalls", cpu: "time tasks", cpu_limit: "time", disk: "disk_files owners files", io_limit: "owners",
  dirty_limit: "owners", network: "peers long_waits", timer: "long_waits syscalls", blocked: "unfinished long_waits",
};

const causeColour = cause => seriesColour(CAUSE_COLOURS[cause] ?? 7);
const sharesOf = (report, {subject}) => report.rows("why").filter(share => share.subject === subject);

function shareLine(report, subject, share, ids) {
  const section = `${CAUSE_SECTIONS[share.cause] ?? ""} slow_work syscalls`.split(" ").find(id => ids.includes(id));
  // A whole command's time is all of the trace, and needs no narrowing to it.
  const steps = subject.kind === "call" && section !== "time" && share.cause !== "disk" ? stepsOf(report, subject) : null;
  const figure = [html("b", {}, percent(share.duration, subject.duration)), " ", duration(share.duration)];
  const known = report.rows(section === "long_waits" ? "slow_calls" : "tasks").concat(report.rows("owners"), report.rows("time"))
    .some(row => row.pid === share.pid);
  return html("li", {},
    html("span.amount", {}, swatch(causeColour(share.cause)),
      section ? lead(section, {steps, process: known ? share : null}, figure) : figure),
    html("span.chain", {}, share.sentence.trim().split("\n").map(line => html("span", {}, line))));
}

function subjectPart(report, subject, ids) {
  const shares = sharesOf(report, subject)
    .filter((share, index) => !index || share.duration >= subject.duration / 100);
  const rest = subject.duration - sum(shares.map(share => share.duration));
  const title = subject.kind === "call" && ids.includes("slow_work")
    ? lead("slow_work", {steps: stepsOf(report, subject), process: subject}, subject.heading) : subject.heading;
  return html("div.subject", {}, html("h3", {}, title),
    html("div.shares", {"aria-hidden": "true"}, shares.map(share =>
      html("i", {style: `width:${100 * share.duration / subject.duration}%;background:${causeColour(share.cause)}`}))),
    html("ul", {}, shares.map(share => shareLine(report, subject, share, ids)),
      rest >= subject.duration / 100 && html("li", {},
        html("span.amount", {}, swatch("var(--line)"), html("b", {}, percent(rest, subject.duration)), " ", duration(rest)),
        html("span.chain", {}, "in smaller parts"))));
}

// `ids` are the sections that it may lead to. Without a command, a slow call says more than a thread.
function whySection(report, ids) {
  const order = ["command", "call", "thread"];
  const subjects = report.rows("why_subjects").filter(subject => subject.heading != null && subject.duration > 0 &&
    sharesOf(report, subject).length).sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  const tellsNothing = subjects.every(subject => sharesOf(report, subject).every(({cause}) => cause === "unknown"));
  if (tellsNothing) return null;
  const parts = subjects.map(subject => subjectPart(report, subject, ids));
  return card("why", "Why", heading("h2", "Where the time went"), parts.slice(0, 2),
    parts.length > 2 && html("details", {}, html("summary", {}, `${parts.length - 2} more`), parts.slice(2)),
    report.rows("notes").filter(({of}) => of === "why").flatMap(({text}) => text.trim().split("\n"))
      .map(line => html("p.note", {}, `${line[0].toUpperCase()}${line.slice(1)}.`)));
}

// Gives each listed call the largest share of its time, as the column `why`.
function explainCalls(report) {
  const calls = groupBy(report.rows("why_subjects").filter(({kind}) => kind === "call"), call => `${call.tid} ${call.time}`);
  for (const row of report.rows("slow_work")) {
    const [call] = calls.get(`${row.tid} ${row.time}`) ?? [];
    const [share] = call ? sharesOf(report, call) : [];
    if (share) row.why = `${percent(share.duration, call.duration)} ${share.sentence.trim().replaceAll("\n", ", ")}`;
  }
  report.rows("columns").push({of: "slow_work", key: "why", kind: "text"});
}
