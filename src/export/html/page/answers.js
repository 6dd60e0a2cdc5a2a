// ktrail's answers as tables: their columns, and their rows under the reader's narrowing.

const COLUMN_TITLES = {
  comm: "Process", pid: "PID", tid: "TID", syscall: "Call", path: "File", read_bytes: "Read",
  write_bytes: "Written", total: "Total time", max: "Longest", own: "In itself", time: "At",
  ret: "Result", op: "I/O", bytes: "Size", q2c: "Latency", q2d: "In the queue", args: "Arguments",
};
const SLOWEST_IN_ALL = 50; // as in slow_list.c
const BARRED = ["total", "duration", "q2c", "read_bytes", "write_bytes"];

function layoutOf(report, section) {
  return report.rows("columns").filter(({of}) => of === section);
}

// A cell is [name, pid, step, measures...]; see breakdown.c.
function addUpCells(report, section, cells) {
  const layout = layoutOf(report, section);
  const measures = layout.filter(({measure}) => measure);
  const byProcess = layout.some(({key}) => key === "pid");
  const names = report.rows(`${section}.names`);
  const rows = [...groupBy(cells, ([name, pid]) => byProcess ? `${name} ${pid}` : name).values()].map(group => {
    const row = {...names[group[0][0]], pid: byProcess ? group[0][1] : undefined};
    measures.forEach(({key, measure}, index) =>
      row[key] = (measure === "sum" ? sum : largest)(group.map(cell => cell[3 + index])));
    if (row.returns === 0) row.total = row.own = row.max = null;
    if (row.calls && row.total != null) row.mean = Math.floor(row.total / row.calls);
    return row;
  });
  const weight = row => row.total ?? row.calls ?? sum(measures.map(({key}) => row[key]));
  return rows.sort((a, b) => weight(b) - weight(a));
}

// Gives the rows, and a caveat if they are not all that the narrowing asks for.
function narrowedRows(report, section) {
  const {steps, process} = narrowing;
  const about = report.rows("tables").find(({of}) => of === section);
  const parts = report.rows("cells").find(({of}) => of === section);
  let rows = report.rows(section);
  if (!steps && !process && ["slow_work", "slow_ios"].includes(section) && rows.length > SLOWEST_IN_ALL) {
    return {rows, caveat: `After the first ${SLOWEST_IN_ALL}, these are only the slowest of each moment and process.`};
  }
  if (!steps && !process) {
    return {rows, caveat: about?.count > rows.length && `The report holds the top ${count(rows.length)} of ${count(about.count)}.`};
  }
  if (parts) {
    const cells = parts.cells.filter(([, pid, step]) =>
      (!process || pid === process.pid) && (steps ? step != null && narrowing.hasStep(step) : step == null));
    const whole = steps ? !parts.cut_steps.some(step => narrowing.hasStep(step))
      : parts.whole_pids?.includes(process.pid) ?? true;
    return {
      rows: addUpCells(report, section, cells),
      caveat: !whole && "Partial: the report holds only the largest parts of this, so rows may be missing or too low.",
    };
  }
  const has = key => rows.some(row => key in row);
  const unheeded = [steps && !has("time") && "all of the time", process && !has("pid") && "all processes"].filter(Boolean);
  if (process && has("pid")) rows = rows.filter(row => row.pid === process.pid);
  if (steps && has("time")) {
    rows = rows.filter(row => stepsOf(report, row)[0] <= steps[1] && stepsOf(report, row)[1] >= steps[0]);
  }
  const held = about?.lists ? "the slowest few" : about?.count > report.rows(section).length && "the top rows";
  return {
    rows,
    caveat: unheeded.length ? `This table is of ${unheeded.join(" and ")}.`
      : held && `The report holds only ${held}, so others may be missing.`,
  };
}

function processButton(row, text) {
  const chosen = narrowing.process?.pid === row.pid;
  return html("button.link", {
    "data-focus": `process ${row.pid}`, "aria-pressed": String(chosen), title: "Show only this process",
    click: () => narrowing.set({process: chosen ? null : {pid: row.pid, comm: row.comm}}),
  }, text);
}

function timeButton(report, row, text) {
  return html("button.link", {
    "data-focus": `time ${row.time}`, title: "Show only this time",
    click: () => narrowing.set({steps: stepsOf(report, row)}),
  }, text);
}

// From a call's or a file's totals to the slowest of its single calls or I/Os.
function listLead(report, section, key, value, text) {
  const list = section === "disk_files" ? "slow_ios" : "slow_work";
  return report.rows(list).some(row => row[key] === value) ? lead(list, {...narrowing, filter: value}, text) : text;
}

function answerColumn(report, section, {key, kind}, isList) {
  const title = COLUMN_TITLES[key] ?? key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");
  const maker = {text: ["path", "args", "object", "why"].includes(key) ? "path" : "name", duration: "duration", size: "size",
    count: key === "errors" ? "errors" : "count", device: "text"}[kind] ?? "id";
  const made = column[maker](key, title);
  if (kind === "time") Object.assign(made, {show: report.when, wrap: (text, row) => timeButton(report, row, text)});
  if (kind === "result") made.show = value => report.errorName(value) ?? String(value);
  if (key === "duration") made.show = (value, row) => (row.unfinished ? "≥ " : "") + duration(value);
  if (kind === "device") made.show = report.deviceName;
  if (key === "comm") made.wrap = (text, row) => row.pid == null ? text : processButton(row, text);
  if (!isList && ["syscall", "function", "path"].includes(key)) {
    made.wrap = (text, row) => listLead(report, section, key, row[key], text);
  }
  return BARRED.includes(key) ? column.barred(made, {read_bytes: "write_bytes", write_bytes: "read_bytes"}[key]) : made;
}

// `keys` are the columns, by default those that text shows. `only` chooses among the rows.
function answerSection(report, {section, id = section, label, title, about, keys, only = () => true}) {
  const described = report.rows("tables").find(({of}) => of === section);
  if (!report.rows(section).some(only)) return null;
  const layout = layoutOf(report, section);
  const chosen = keys?.split(" ").flatMap(key => layout.filter(entry => entry.key === key)) ?? layout.filter(({shown}) => shown);
  const view = sortableTable(chosen.map(entry => answerColumn(report, section, entry, described.lists)), report.rows(section).filter(only));
  const update = () => {
    const {rows, caveat} = narrowedRows(report, section);
    view.setRows(rows.filter(only), caveat);
  };
  narrowing.follow(update);
  update();
  return Object.assign(card(id, label, heading("h2", title ?? described.title, about, view.filter), view.table,
    report.rows("notes").filter(({of}) => of === section).map(({text}) => html("p.note", {}, text))), {filterBy: view.filterBy});
}
