// What a reader should know first, in words.

// Calls whose job is to wait. They are often the longest, and rarely the trouble.
const WAITS = /^(wait4|waitid|waitpid|vfork|pause|(clock_)?nanosleep|p?poll|p?select6?|epoll_p?wait2?|futex\w*|rt_sig(suspend|timedwait)|accept4?|restart_syscall)$/;

function workingCalls(report) {
  return report.rows("syscalls").filter(row => !WAITS.test(row.syscall));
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

function lossFinding({trace}) {
  if (!trace.gaps) return null;
  const figure = trace.lost ? `${trace.gaps_uncounted ? "≥ " : ""}${count(trace.lost)}` : "Some";
  return finding("loss", "Lost events", figure,
    `Events were lost in ${plural(trace.gaps, "gap")}, shaded red in the charts, so the figures are incomplete.`,
    true);
}

function damageFinding({trace}) {
  return trace.damaged && finding("damage", "Damaged input", "Incomplete",
    "The trace is cut short or damaged. This report covers its intact part.", true);
}

function failureFinding(report) {
  const failing = report.rows("disks").filter(disk => disk.errors);
  if (!failing.length) return null;
  const worst = failing.reduce((most, disk) => disk.errors > most.errors ? disk : most);
  return finding("failures", "Failed I/O", count(worst.errors), [
    `${worst.errors === 1 ? "An I/O" : "I/Os"} on `, code(report.deviceName(worst.device)), " ended in an error",
    failing.length > 1 ? `, as did some on ${plural(failing.length - 1, "other device")}.` : ".",
  ], true);
}

function slowCallFinding(report) {
  const [call] = report.rows("slowest");
  if (!call) return null;
  const error = report.errorName(call.ret);
  const [other] = WAITS.test(call.syscall) ? workingCalls(report).sort((a, b) => b.max - a.max) : [];
  return finding("slowest-call", "Slowest call", duration(call.duration), [
    code(call.syscall ?? call.function), ` in ${taskName({comm: call.comm, pid: call.pid ?? call.tid})}, `,
    `at ${report.when(call.time)}.`, error && [" It returned ", code(error), "."],
    other && [" Apart from waits, it is ", code(other.syscall), ` with ${duration(other.max)}.`],
  ]);
}

function slowIoFinding(report) {
  const [io] = report.rows("slow_ios");
  if (!io) return null;
  const what = io.kind && !["data", "unknown"].includes(io.kind) ? `${io.kind} ${io.op}` : io.op;
  return finding("slowest-io", "Slowest I/O", duration(io.q2c), [
    `A ${what}`, io.bytes ? ` of ${size(io.bytes)}` : "",
    io.path != null && [io.op === "read" ? " from " : " to ", pathCode(io.path)],
    ` on ${report.deviceName(io.device)}`, io.comm != null && ` for ${taskName(io)}`,
    `, at ${report.when(io.time)}.`,
    io.d2c != null && io.q2c > 0 && ` The device took ${percent(io.d2c, io.q2c)} of that.`,
  ]);
}

function writerFinding(report) {
  const [submitter] = report.rows("top_submitter");
  const writer = submitter ?? report.rows("top_writer")[0];
  if (writer) {
    const disk = report.disk(writer.device);
    return finding("top-writer", "Top writer", size(writer.write_bytes), [
      `${taskName(writer)} ${submitter ? "queued" : "caused"} `,
      disk?.write_bytes >= writer.write_bytes ? `${percent(writer.write_bytes, disk.write_bytes)} of the` : "the most",
      ` writing to ${report.deviceName(writer.device)}.`,
      submitter && " This trace does not say who dirtied the pages.",
    ]);
  }
  const [file] = report.rows("files").filter(row => row.write_bytes && row.path !== "/dev/null")
    .sort((a, b) => b.write_bytes - a.write_bytes);
  return file && finding("top-file", "Most written file", size(file.write_bytes),
    [pathCode(file.path), ` took it in ${plural(file.writes, "call")}.`]);
}

function busiestCallFinding(report) {
  const calls = workingCalls(report);
  const waitsApart = calls.length < report.rows("syscalls").length ? ", not counting waits" : "";
  const [call] = calls;
  const [kernel] = report.rows("functions");
  if (call?.total) {
    return finding("most-time", "Most time", duration(call.total), [
      `${plural(call.calls, "call")} of `, code(call.syscall),
      ` took ${percent(call.total, sum(calls.map(row => row.total)))} of the time in system calls${waitsApart}.`,
    ]);
  }
  return kernel && (kernel.total == null
    ? finding("most-calls", "Most called", count(kernel.calls), [code(kernel.function), " was called most often."])
    : finding("most-time", "Most time", duration(kernel.total),
      [`${plural(kernel.calls, "call")} of `, code(kernel.function), ", with what it called."]));
}

function emptyFinding({trace}) {
  return finding("empty", "Nothing to show", trace.events ? plural(trace.events, "event") : "No events", [
    trace.selection ? "No calls, files or disk I/O passed the selection. "
      : "This trace holds no calls, files or disk I/O. ",
    code("ktrail info"), " shows what it holds, and ", code("ktrail record -- COMMAND"), " makes a new one.",
  ]);
}

function findings(report, anySection) {
  const alarms = [lossFinding, damageFinding, failureFinding].map(find => find(report));
  const others = [slowCallFinding, slowIoFinding, writerFinding, busiestCallFinding].map(find => find(report));
  return html("section", {id: "findings"}, alarms,
    html("div.tiles", {}, others, !anySection && emptyFinding(report)));
}
