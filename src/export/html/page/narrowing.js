// What the reader has chosen to look at: some steps of the time axis, a process, or both. Charts and
// tables set it, and follow it.

const narrowing = {
  steps: null, // [first, last]
  process: null, // {pid, comm}
  followers: [],

  follow(follower) {
    this.followers.push(follower);
  },
  set(change) {
    Object.assign(this, change);
    this.followers.forEach(follower => follower());
  },
  clear() {
    this.set({steps: null, process: null});
  },
  hasStep(step) {
    return !this.steps || (step >= this.steps[0] && step <= this.steps[1]);
  },
};

// `time` counts from the start of the trace.
function stepAt(axis, time) {
  return Math.min(Math.max(Math.floor((time - axis.since) / axis.step), 0), axis.steps - 1);
}

function stepsText({since, until, step}, [first, last]) {
  const edge = index => moment(Math.min(since + index * step, until), step / 2, until);
  return `${edge(first)} to ${edge(last + 1)}`;
}

// The steps in which a listed call or I/O went on.
function stepsOf({axis, trace}, row) {
  const start = row.time - trace.start;
  return [stepAt(axis, start), stepAt(axis, start + (row.duration ?? row.q2c ?? 0))];
}

// A link to what lies behind a figure: a section, narrowed to `steps` and `process` and with its
// rows filtered by `filter`. Each of the three may be left out.
function lead(id, {steps = null, process = null, filter = ""}, ...content) {
  return html("a.lead", {
    href: `#${id}`,
    click(event) {
      event.preventDefault();
      narrowing.set({steps, process: process?.pid == null ? null : process});
      const section = document.getElementById(id);
      section?.filterBy?.(filter);
      section?.scrollIntoView();
      section?.focus({preventScroll: true});
    },
  }, content);
}

// Says what is chosen, with a way back, and names the slowest call and I/O in it.
function narrowingBar(report) {
  const bar = html("div", {id: "narrowing", role: "status"});
  const chip = (text, change) => html("button.chip", {
    "aria-label": `Remove the choice of ${text}`,
    click() {
      narrowing.set(change);
      (bar.querySelector("button") ?? bar.parentNode).focus({preventScroll: true});
    },
  }, text, " ×");
  const slowest = (section, describe) => {
    const [row] = narrowedRows(report, section).rows;
    return row && lead(section, {...narrowing}, describe(row));
  };

  narrowing.follow(() => {
    const {steps, process} = narrowing;
    bar.replaceChildren();
    if (!steps && !process) return;
    fill(bar, {}, [
      note("Tables show"),
      steps && chip(stepsText(report.axis, steps), {steps: null}),
      process && chip(taskName(process), {process: null}),
      slowest("slow_work", row => `slowest call: ${row.syscall ?? row.function}, ${duration(row.duration)}`),
      slowest("slow_ios", row => `slowest I/O: ${duration(row.q2c)}`),
    ]);
  });
  return bar;
}
