// Tables that sort by any column and filter by text.

const FOLDED_ROWS = 10;

// The kinds of column. Each takes a key of the rows and a title.
const column = {
  text: (key, title) => ({key, title, show: String, classes: "left", ascending: true}),
  name: (key, title) => ({...column.text(key, title), classes: "left.name"}),
  path: (key, title) => ({...column.text(key, title), classes: "left.name.path"}),
  id: (key, title) => ({key, title, show: String, ascending: true}),
  count: (key, title) => ({key, title, show: count, exact: ""}),
  errors: (key, title) => ({...column.count(key, title), alarm: true}),
  duration: (key, title) => ({key, title, show: duration, exact: " ns"}),
  size: (key, title) => ({key, title, show: size, exact: " bytes"}),
  barred: (kind, sharesScaleWith = kind.key) => ({...kind, bar: [kind.key, sharesScaleWith]}),
};

function tableCell(kind, value, most) {
  const classes = [kind.classes, !value && "zero", kind.alarm && value && "alarm"].filter(Boolean);
  const exact = value != null && kind.exact ? count(value) + kind.exact : null;
  const width = value ? `max(2px, ${100 * value / most}%)` : "0";
  return html(["td", ...classes].join("."), {"data-key": kind.key, "data-value": value, title: exact},
    value == null ? "–" : kind.show(value),
    kind.bar ? html("span.bar", {}, html("i", {style: `width:${width}`})) : null);
}

function compareValues(a, b, ascending) {
  if (a == null || b == null) return (a == null) - (b == null);
  return (a < b ? -1 : a > b ? 1 : 0) * (ascending ? 1 : -1);
}

// Rows start in the order given, and columns without any value are left out. `total` is how many
// rows there were before the report was cut to size. Gives the table and a box that filters it.
function sortableTable(allKinds, rows, total = rows.length) {
  const kinds = allKinds.filter(kind => rows.some(row => row[kind.key] != null));
  const most = kinds.map(kind => kind.bar && largest(rows.flatMap(row => kind.bar.map(key => row[key] ?? 0))));
  const body = html("tbody", {});
  const more = html("button.more", {click: () => update({unfolded: !state.unfolded})});
  const state = {by: null, ascending: false, unfolded: false, filter: ""};

  const heads = kinds.map(kind => html(
    ["th", kind.classes && "left", kind.bar && "barred"].filter(Boolean).join("."), {scope: "col"},
    html("button", {
      click: () => update({by: kind, ascending: state.by === kind ? !state.ascending : !!kind.ascending}),
    }, kind.title)));

  function update(change) {
    const {by, ascending, unfolded, filter} = Object.assign(state, change);
    const found = rows.filter(row =>
      kinds.some(kind => kind.ascending && String(row[kind.key] ?? "").toLowerCase().includes(filter)));
    if (by) found.sort((a, b) => compareValues(a[by.key], b[by.key], ascending));
    heads.forEach((head, index) => kinds[index] === by
      ? head.setAttribute("aria-sort", ascending ? "ascending" : "descending")
      : head.removeAttribute("aria-sort"));
    body.replaceChildren(...found.slice(0, unfolded ? undefined : FOLDED_ROWS).map(row =>
      html("tr", {}, kinds.map((kind, index) => tableCell(kind, row[kind.key], most[index])))));
    more.hidden = found.length <= FOLDED_ROWS;
    more.textContent = unfolded ? "Show fewer" : `Show all ${count(found.length)}`;
  }

  update({});
  return {
    table: [
      html("div.scroll", {}, html("table", {}, html("thead", {}, html("tr", {}, heads)), body)),
      more,
      total > rows.length && note(`The report holds the top ${count(rows.length)} of ${count(total)}.`),
    ],
    filter: rows.length > FOLDED_ROWS && html("input.control", {
      type: "search", placeholder: "Filter", "aria-label": "Filter the rows",
      input: event => update({filter: event.target.value.toLowerCase()}),
    }),
  };
}
