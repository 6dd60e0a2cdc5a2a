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

const shownText = (kind, row) => row[kind.key] == null ? "–" : kind.show(row[kind.key], row);
const searchable = text => String(text).toLowerCase().replaceAll("\u00a0", " ").replaceAll("µ", "u");

// A column's `wrap(text, row)` may put the text into a link.
function tableCell(kind, row, most) {
  const value = row[kind.key];
  const classes = [kind.classes, !value && "zero", value == null && "none", kind.alarm && value && "alarm"];
  const exact = value != null && kind.exact ? count(value) + kind.exact : null;
  const width = value ? `max(2px, ${100 * value / most}%)` : "0";
  const text = shownText(kind, row);
  return html(["td", ...classes.filter(Boolean)].join("."),
    {"data-key": kind.key, "data-title": kind.title, "data-value": value, title: exact},
    kind.wrap && value != null ? kind.wrap(text, row) : text,
    kind.bar ? html("span.bar", {}, html("i", {style: `width:${width}`})) : null);
}

function compareValues(a, b, ascending) {
  if (a == null || b == null) return (a == null) - (b == null);
  return (a < b ? -1 : a > b ? 1 : 0) * (ascending ? 1 : -1);
}

// Rows start in the order given, and columns without any value among the first rows are left out.
// Gives the table, a box that filters it by the text shown, and ways to set the rows and that box.
function sortableTable(allKinds, firstRows) {
  const kinds = allKinds.filter(kind => firstRows.some(row => row[kind.key] != null));
  const state = {rows: firstRows, caveat: null, by: null, ascending: false, unfolded: false, wanted: ""};
  const body = html("tbody", {});
  const status = html("span.note.status", {role: "status"});
  const more = html("button.more", {
    click() {
      update({unfolded: !state.unfolded});
      // The button has moved far away, so the reader goes on at the first new row, or follows it.
      if (state.unfolded) fill(body.rows[FOLDED_ROWS], {tabindex: -1}, []).focus();
      else more.scrollIntoView({block: "nearest"});
    },
  });
  const filter = html("input.control", {
    type: "search", placeholder: "Filter", "aria-label": "Filter the rows",
    input: () => update({wanted: filter.value}),
  });
  const heads = kinds.map(kind => html(
    ["th", kind.classes && "left", kind.bar && "barred"].filter(Boolean).join("."), {scope: "col"},
    html("button", {
      click: () => update({by: kind, ascending: state.by === kind ? !state.ascending : !!kind.ascending}),
    }, kind.title)));

  function replaceRows(rows) {
    const most = kinds.map(kind => kind.bar && largest(state.rows.flatMap(row => kind.bar.map(key => row[key] ?? 0))));
    const focused = body.contains(document.activeElement) && document.activeElement.dataset.focus;
    body.replaceChildren(...rows.map(row => html("tr", {}, kinds.map((kind, index) => tableCell(kind, row, most[index])))));
    if (focused) (body.querySelector(`[data-focus="${focused}"]`) ?? heads[0].firstChild).focus();
  }

  function update(change) {
    const {rows, caveat, by, ascending, unfolded, wanted} = Object.assign(state, change);
    const sought = searchable(wanted.trim());
    const found = rows.filter(row => kinds.some(kind => searchable(shownText(kind, row)).includes(sought)));
    if (by) found.sort((a, b) => compareValues(a[by.key], b[by.key], ascending));
    heads.forEach((head, index) => kinds[index] === by
      ? head.setAttribute("aria-sort", ascending ? "ascending" : "descending")
      : head.removeAttribute("aria-sort"));
    replaceRows(found.slice(0, unfolded ? undefined : FOLDED_ROWS));
    more.hidden = found.length <= FOLDED_ROWS;
    more.textContent = unfolded ? "Show fewer" : `Show all ${count(found.length)}`;
    const none = rows.length ? `No row matches “${wanted.trim()}”.` : "No rows in what is chosen.";
    status.textContent = [!found.length && none, caveat].filter(Boolean).join(" ");
  }

  update({});
  return {
    table: [html("div.scroll", {}, html("table", {}, html("thead", {}, html("tr", {}, heads)), body)), more, status],
    filter,
    setRows: (rows, caveat) => update({rows, caveat}),
    filterBy: wanted => update({wanted: filter.value = wanted}),
  };
}
