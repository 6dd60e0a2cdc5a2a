// Builds elements, and the tooltip. Strings only ever become text nodes, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
  return element;
}

// `what` is a tag with classes, as in "p.note". Attributes that are functions are listeners.
function html(what, attributes, ...children) {
  const [tag, ...classes] = what.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const code = text => html("code", {}, text);
const note = (...text) => html("span.note", {}, text);
const swatch = colour => html("span.swatch", {style: `background:${colour}`});

function heading(tag, title, about, control) {
  return html("div.heading", {}, html(tag, {}, title), about ? note(about) : null, control);
}

// A section of the page; `label` is its name in the navigation.
function card(id, label, ...children) {
  return html("section.card", {id, "data-label": label || null, tabindex: -1}, children);
}

// Buttons of which one is pressed, at first the first.
function choice(labels, onChoose) {
  const buttons = labels.map((label, index) => html("button", {
    "aria-pressed": String(index === 0),
    click() {
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
      onChoose(index);
    },
  }, label));
  return html("span.choice.control", {}, buttons);
}

// An element that `draw(width)` fills, again whenever its width changes or `redraw` is called.
function responsive(what, attributes, draw) {
  const element = html(what, attributes);
  let drawnWidth = 0;
  element.redraw = () => element.replaceChildren(draw(drawnWidth = element.clientWidth));
  element.fit = () => element.clientWidth !== drawnWidth && element.redraw();
  element.dataset.responsive = "";
  element.style.contain = "inline-size";
  return element;
}

function fitCharts() {
  document.querySelectorAll("[data-responsive]").forEach(element => element.fit());
}

const tip = html("div", {id: "tip", role: "tooltip", "aria-live": "polite", hidden: ""});

// `point` has clientX and clientY. Each line is [label, value] or [label, value, colour].
function showTip(point, title, lines) {
  tip.replaceChildren(html("div.note", {}, title), ...lines.map(([label, value, colour]) =>
    html("div.line", {}, html("span", {}, colour && swatch(colour), label), html("b", {}, value))));
  tip.hidden = false;
  tip.style.left = "0";
  const {width, height} = tip.getBoundingClientRect();
  const fitsRight = point.clientX + 14 + width < document.documentElement.clientWidth;
  // A finger would cover what is below it.
  const fitsBelow = point.pointerType !== "touch" && point.clientY + 14 + height < innerHeight;
  tip.style.left = `${scrollX + Math.max(8, point.clientX + (fitsRight ? 14 : -14 - width))}px`;
  tip.style.top = `${scrollY + Math.max(8, point.clientY + (fitsBelow ? 14 : -14 - height))}px`;
}

function hideTip() {
  tip.hidden = true;
}

// A finger leaves as soon as it is lifted, and its values stay until the next touch.
function hideTipUnlessTouched(event) {
  if (event.pointerType !== "touch") hideTip();
}
