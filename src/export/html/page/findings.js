// What a reader should know first, in words.

// The row with most of something, unless none has any.
function mostBy(rows, key) {
  return rows.reduce((most, row) => row[key] > (most?.[key] ?? 0) ? row : most, null);
}

function finding(id, title, figure, words, alarm) {
  return html(alarm ? "div.finding.alarm" : "div.finding", {id},
    html("h3", {}, title), html("div.figure", {}, figure), html("p", {}, words));
}

// The end of a long path, which is the part that tells most.
function pathCode(path) {
  const tail = path.slice(-28).replace(/^[^/]+\//, "/");
  return html("code", {title: path}, path.length > 30 ? `…${tail}` : path);
}

function missingFindings({missing, trace}) {
  const lost = missing.lost ? `${missing.gaps_uncounted ? "≥ " : ""}${count(missing.lost)}` : "Some";
  return [
    missing.gaps > 0 && finding("loss", "Lost events", lead("activity", {}, lost),
      `Events were lost in ${plural(missing.gaps, "gap")}, shaded red in the charts, so the figures are incomplete.`, true),
    missing.cut_off && finding("cut-off", "Lost events", "Later",
      "A call or I/O that began in this time ran on into a loss, and is not counted.", true),
    missing.damaged && finding("damage", "Damaged input", "Incomplete",
      "The trace is cut short or damaged. This report covers its intact part.", true),
    missing.dropped && finding("dropped", "Earlier events", "Dropped",
      `A ring or rotation has dropped what came before. This report covers the ${duration(trace.length)} that are left.`, true),
    missing.uncovered && finding("uncovered", "Time asked for", "Not all here",
      "The trace does not reach over all of the time that was selected.", true),
    missing.filtered != null && finding("filtered", "Filtered trace", "Partial",
      ["It holds only what passed ", code(missing.filtered), "."], true),
    missing.incomplete != null && finding("incomplete", "Not recorded", "Partial",
      ["That kernel could not give all events of ", code(missing.incomplete), "."], true),
  ];
}

function failureFinding(report) {
  const failing = report.rows("disks").filter(disk => disk.errors);
  if (!failing.length) return null;
  const worst = mostBy(failing, "errors");
  const listed = report.rows("slow_ios").find(io => io.error);
  return finding("failures", "Failed I/O",
    lead(listed ? "slow_ios" : "disk-0", {filter: report.errorName(listed?.error)}, count(worst.errors)), [
      `${worst.errors === 1 ? "An I/O" : "I/Os"} on `, code(report.deviceName(worst.device)), " ended in an error",
      failing.length > 1 ? `, as did some on ${plural(failing.length - 1, "other device")}.` : ".",
    ], true);
}

function callWords(call) {
  const object = call.path ?? call.peer;
  return [code(call.syscall ?? call.function), object != null && [" on ", pathCode(object)],
    ` in ${taskName({comm: call.comm, pid: call.pid ?? call.tid})}`];
}

// Any trace ends amid some calls, so only one that has gone on for long is news.
function hangFinding(report) {
  const open = report.rows("unfinished");
  const call = open.find(row => !report.isWait(row) && row.duration >= Math.max(report.trace.length / 100, 1e7)) ??
    open.find(row => row.duration >= report.trace.length / 2);
  return call && finding("hang", "Never returned", lead("unfinished", {}, `≥ ${duration(call.duration)}`),
    [callWords(call), " was still going on when the trace ended."]);
}

function slowCallFinding(report) {
  const call = report.rows("slow_work").find(row => !row.unfinished);
  if (!call) return null;
  const error = report.errorName(call.ret);
  const wait = report.rows("slow_calls").find(row => row.duration > call.duration && report.isWait(row));
  return finding("slowest-call", "Slowest call", lead("slow_work", {steps: stepsOf(report, call)}, duration(call.duration)), [
    callWords(call), `, at ${report.when(call.time)}.`, error && [" It returned ", code(error), "."],
    wait && [" ", lead("long_waits", {}, "Waits"), " such as ", code(wait.syscall), " are left aside."],
  ]);
}

function slowIoFinding(report) {
  const [io] = report.rows("slow_ios");
  if (!io) return null;
  const what = io.kind && !["data", "unknown"].includes(io.kind) ? `${io.kind} ${io.op}` : io.op;
  return finding("slowest-io", "Slowest I/O", lead("slow_ios", {steps: stepsOf(report, io)}, duration(io.q2c)), [
    `A ${what}`, io.bytes ? ` of ${size(io.bytes)}` : "",
    io.path != null && [io.op === "read" ? " from " : " to ", pathCode(io.path)],
    ` on ${report.deviceName(io.device)}`, io.comm != null && ` for ${taskName(io)}`,
    `, at ${report.when(io.time)}.`,
    io.d2c != null && io.q2c > 0 && ` The device took ${percent(io.d2c, io.q2c)} of that.`,
  ]);
}

function writerFinding(report) {
  // The one note of that table says that its owners are only those who queued the I/O.
  const onlyQueued = report.rows("notes").some(({of}) => of === "owners");
  const writer = mostBy(report.rows("owners").filter(row => row.pid != null), "write_bytes");
  if (writer) {
    const disk = report.disk(writer.device);
    const behind = report.rows("disk_files").length ? "disk_files" : "owners";
    return finding("top-writer", "Top writer", lead(behind, {process: writer}, size(writer.write_bytes)), [
      `${taskName(writer)} ${onlyQueued ? "queued" : "caused"} `,
      disk?.write_bytes >= writer.write_bytes ? `${percent(writer.write_bytes, disk.write_bytes)} of the` : "the most",
      ` writing to ${report.deviceName(writer.device)}.`,
      onlyQueued && " This trace does not say who dirtied the pages.",
    ]);
  }
  const file = mostBy(report.rows("files").filter(row => row.path !== "/dev/null"), "write_bytes");
  return file && finding("top-file", "Most written file", lead("files", {filter: file.path}, size(file.write_bytes)),
    [pathCode(file.path), ` took it in ${plural(file.writes, "call")}.`]);
}

function busiestCallFinding(report) {
  const calls = report.rows("syscalls").filter(row => !report.isWait(row));
  const waitsApart = calls.length < report.rows("syscalls").length ? ", not counting waits" : "";
  const [call] = calls;
  const [kernel] = report.rows("functions");
  if (call?.total) {
    return finding("most-time", "Most time", lead("syscalls", {}, duration(call.total)), [
      `${plural(call.calls, "call")} of `, code(call.syscall),
      ` took ${percent(call.total, sum(calls.map(row => row.total)))} of the time in system calls${waitsApart}.`,
    ]);
  }
  return kernel && (kernel.total == null
    ? finding("most-calls", "Most called", lead("functions", {}, count(kernel.calls)),
      [code(kernel.function), " was called most often."])
    : finding("most-time", "Most time", lead("functions", {}, duration(kernel.total)),
      [`${plural(kernel.calls, "call")} of `, code(kernel.function), ", with what it called."]));
}

function emptyFinding({trace}) {
  return finding("empty", "Nothing to show", trace.events ? plural(trace.events, "event") : "No events", [
    trace.selection ? "No calls, files or disk I/O passed the selection. "
      : "This trace holds no calls, files or disk I/O. ",
    code("ktrail info"), " shows what it holds, and ", code("ktrail record -- COMMAND"), " makes a new one.",
  ]);
}

// What must be known before any figure is believed.
function alarms(report) {
  return html("section", {id: "alarms"}, missingFindings(report), failureFinding(report));
}

function findings(report, anySection) {
  const others = [hangFinding, slowCallFinding, slowIoFinding, writerFinding, busiestCallFinding].map(find => find(report));
  return html("section", {id: "findings"}, html("div.tiles", {}, others, !anySection && emptyFinding(report)));
}
