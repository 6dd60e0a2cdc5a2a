// Times, sizes and counts as people read them.

const sum = values => values.reduce((total, value) => total + value, 0);
const largest = values => values.reduce((most, value) => Math.max(most, value), 0);

function groupBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return groups;
}

function scaled(value, base, units, gap) {
  let unit = 0;
  while (Math.abs(value) >= 999.5 && unit < units.length - 1) {
    value /= base;
    unit++;
  }
  const whole = Math.abs(value) >= 999.5 || (unit === 0 && Number.isInteger(value));
  return (whole ? Math.round(value) : value.toPrecision(3)) + gap + units[unit];
}

const duration = ns => scaled(ns, 1000, ["ns", "µs", "ms", "s"], "\u00a0");
const size = bytes => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"], "\u00a0");
const roughly = number => scaled(number, 1000, ["", "k", "M", "G", "T"], "");
const tidy = text => text.replace(/\d+\.\d+/, Number); // "2.50 s" as "2.5 s", for an axis
const count = number => number.toLocaleString("en-US");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (part, whole) => `${Number((100 * part / whole).toPrecision(3))}%`;

// An offset from the trace's start, with the digits to tell it from one `apart` away.
function moment(ns, apart, reach = ns) {
  const [unit, name] = reach >= 1e9 ? [1e9, "s"] : reach >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const digits = Math.max(0, Math.ceil(Math.log10(unit / apart) - 1e-9));
  return `${(ns / unit).toFixed(Math.min(digits, 9))}\u00a0${name}`;
}

// The smallest power of ten times one of the factors that is at least `value`.
function roundUp(value, factors = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10]) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * factors.find(factor => power * factor >= value * (1 - 1e-9));
}

function roundUpSize(bytes) {
  const unit = 1024 ** Math.max(Math.floor(Math.log2(bytes) / 10), 0);
  const rounded = roundUp(bytes / unit);
  return unit * (rounded < 1000 ? rounded : 1024);
}

function taskName({comm, pid, kind}) {
  if (comm == null && pid == null) return `(${kind && kind !== "data" ? kind : "unknown"})`;
  return pid == null ? comm : `${comm ?? "pid"} (${pid})`;
}
