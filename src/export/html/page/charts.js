// Charts over time. They share one `axis`: the trace's row, with `since`, `step` and `steps`, and
// its `losses`.

const MARGIN = {left: 66, right: 4, top: 8, bottom: 20};
const HEAT_SHADES = 8;
const seriesColour = index => `var(--c${index})`;

// The frame of a chart: where a time lies, the labels below, the losses, and what is chosen.
class Plot {
  constructor(axis, width, height) {
    this.axis = axis;
    this.width = Math.max(width - MARGIN.left - MARGIN.right, 1);
    this.height = height;
    this.area = svg("g", {transform: `translate(${MARGIN.left},${MARGIN.top})`});
    this.root = svg("svg", {
      width, height: height + MARGIN.top + MARGIN.bottom, "aria-hidden": "true",
    }, this.area);
    this.addTimes();
  }

  x(time) {
    const share = (time - this.axis.since) / Math.max(this.axis.until - this.axis.since, 1);
    return this.width * Math.min(Math.max(share, 0), 1);
  }

  stepX(step) {
    return this.x(this.axis.since + step * this.axis.step);
  }

  // Edges lie on whole pixels, so that neighbours leave no seam.
  box(first, end, top, height) {
    const left = Math.round(this.stepX(first));
    const right = Math.max(Math.round(this.stepX(end)), left + 1);
    return `M${left} ${top.toFixed(1)}H${right}V${(top + height).toFixed(1)}H${left}z`;
  }

  addTimes() {
    const {since, until} = this.axis;
    const apart = roundUp(Math.max((until - since) * 84 / this.width, 1), [1, 2, 5, 10]);
    for (let index = 0; index < 40; index++) {
      const time = (Math.ceil(since / apart) + index) * apart;
      if (time > until) break;
      const x = this.x(time);
      const anchor = x > this.width - 28 ? "end" : "middle";
      this.area.append(
        svg("line", {class: "grid", x1: x, x2: x, y1: this.height, y2: this.height + 4}),
        svg("text", {x, y: this.height + 16, "text-anchor": anchor},
          time ? moment(time, apart, until) : "0"));
    }
  }

  addLevel(y, label) {
    this.area.append(
      svg("line", {class: "grid", x1: 0, x2: this.width, y1: y, y2: y}),
      svg("text", {x: -7, y: y + 4, "text-anchor": "end"}, label));
  }

  lossLines(start, end) {
    const hit = this.axis.losses.some(loss => loss.since < end && loss.until >= start);
    return hit ? [["events were lost here", "", "var(--bad)"]] : [];
  }

  // `describe(step, y)` gives the tooltip's lines, and `stature(step)` how much a step stands out.
  finish(describe, stature) {
    const lost = this.axis.losses.map(loss => {
      const width = Math.max(this.x(loss.until) - this.x(loss.since), 2);
      return `M${this.x(loss.since)} 0h${width}v${this.height}h${-width}z`;
    });
    Object.assign(this, {describe, stature, cursor: svg("path", {class: "cursor"}), chosen: svg("path", {class: "chosen"})});
    this.area.append(svg("path", {class: "loss", d: lost.join("")}), this.chosen, this.cursor);
    this.showChosen(narrowing.steps);
    return this;
  }

  showChosen(steps) {
    this.chosen.setAttribute("d", steps ? this.box(steps[0], steps[1] + 1, 0, this.height) : "");
  }

  stepUnder(clientX) {
    const {since, until} = this.axis;
    const share = (clientX - this.root.getBoundingClientRect().left - MARGIN.left) / this.width;
    return stepAt(this.axis, since + share * (until - since));
  }

  // Of the steps from `first` to `last`, the one that stands out most; `usual` where none does.
  tallest(first, last, usual) {
    let best = usual;
    for (let step = first; step <= last; step++) {
      if (this.stature(step) > 1.5 * this.stature(usual) && this.stature(step) > this.stature(best)) best = step;
    }
    return best;
  }

  // A spike may be one pixel wide, so it draws a pointer that is near.
  stepNear({clientX, pointerType}) {
    const reach = pointerType === "touch" ? 12 : 4;
    return this.tallest(this.stepUnder(clientX - reach), this.stepUnder(clientX + reach), this.stepUnder(clientX));
  }

  // Without a pointer, the values appear below the chart.
  showValues(step, pointer) {
    const corner = this.root.getBoundingClientRect();
    const start = this.axis.since + step * this.axis.step;
    this.cursor.setAttribute("d", this.box(step, step + 1, 0, this.height));
    showTip(pointer ?? {clientX: corner.left + MARGIN.left + this.stepX(step), clientY: corner.bottom - 14},
      stepsText(this.axis, [step, step]),
      [...this.describe(step, pointer ? pointer.clientY - corner.top - MARGIN.top : 0),
        ...this.lossLines(start, start + this.axis.step)]);
  }
}

const KEY_MOVES = {ArrowLeft: -1, ArrowRight: 1, PageUp: -16, PageDown: 16, Home: -Infinity, End: Infinity};
const ordered = (a, b) => [Math.min(a, b), Math.max(a, b)];

// A chart that shows its values, and narrows the tables at a click, a drag or a key.
// `draw(width)` gives a finished Plot.
function timeChart(axis, label, draw) {
  let plot, at, anchor, press;
  const dragged = event => press && Math.abs(event.clientX - press.clientX) > 4 &&
    ordered(plot.stepUnder(press.clientX), plot.stepUnder(event.clientX));
  const leave = () => plot.cursor.removeAttribute("d");

  const chart = responsive("div.chart", {
    tabindex: 0, role: "application",
    "aria-label": `${label}. Arrows move, Enter chooses a time, and Shift with arrows chooses more.`,
    pointerdown(event) {
      if (event.button) return;
      press = event;
      chart.setPointerCapture(event.pointerId);
      plot.showValues(anchor = at = plot.stepNear(event), event);
    },
    pointermove(event) {
      if (dragged(event)) plot.showChosen(dragged(event));
      plot.showValues(plot.stepNear(event), event);
    },
    pointerup(event) {
      if (press) narrowing.set({steps: dragged(event) || [at, at]});
      press = null;
    },
    pointercancel() {
      press = null;
      plot.showChosen(narrowing.steps);
      hideTip();
    },
    pointerleave(event) {
      leave();
      hideTipUnlessTouched(event);
    },
    focus() {
      if (!chart.matches(":focus-visible")) return;
      anchor = at ??= plot.tallest(0, axis.steps - 1, 0);
      plot.showValues(at);
    },
    blur: leave,
    keydown(event) {
      at ??= 0;
      if (event.key in KEY_MOVES) {
        at = Math.min(Math.max(at + KEY_MOVES[event.key], 0), axis.steps - 1);
        if (event.shiftKey) narrowing.set({steps: ordered(anchor ??= at, at)});
        else anchor = at;
      } else if (event.key === "Enter" || event.key === " ") {
        narrowing.set({steps: [at, anchor = at]});
      } else {
        return;
      }
      event.preventDefault();
      plot.showValues(at);
    },
  }, width => (plot = draw(width)).root);
  narrowing.follow(() => plot?.showChosen(narrowing.steps));
  return chart;
}

// Stacked bars of rates. `series()` gives [{name, colour, values}], with an amount for each step.
function rateChart(axis, {label, height, bytes, series}) {
  const perSecond = 1e9 / axis.step;
  const rate = value => `${(bytes ? size : roughly)(value)}/s`;
  return timeChart(axis, label, width => {
    const layers = series();
    const plot = new Plot(axis, width, height);
    const totals = Array.from({length: axis.steps}, (_, step) =>
      sum(layers.map(layer => layer.values[step] ?? 0)));
    const top = (bytes ? roundUpSize : roundUp)(Math.max(largest(totals), 1) * perSecond);
    const reached = totals.map(() => 0);

    for (const share of height > 80 ? [0, 0.5, 1] : [0, 1]) {
      plot.addLevel(height * (1 - share), share ? tidy(rate(top * share)) : "0");
    }
    for (const layer of layers) {
      const boxes = layer.values.map((value, step) => {
        if (!value) return "";
        // Something too small to see is still more than nothing.
        const tall = Math.max(height * value * perSecond / top, value === totals[step] ? 1 : 0);
        reached[step] += tall;
        return plot.box(step, step + 1, height - reached[step], tall);
      });
      plot.area.append(svg("path", {class: "cells", fill: layer.colour, d: boxes.join("")}));
    }
    return plot.finish(step => {
      const busy = layers.filter(layer => layer.values[step]);
      return busy.length ? busy.map(({name, colour, values}) =>
        [name, `${(bytes ? size : count)(values[step])} · ${rate(values[step] * perSecond)}`, colour])
        : [["nothing", ""]];
    }, step => totals[step]);
  });
}

function legend(layers) {
  return layers.map(layer => html("span", {}, swatch(layer.colour),
    layer.pid == null ? layer.name : lead("owners", {process: layer}, layer.name)));
}

// Latency upwards on a log scale. Each band is {from, to, values}, lowest first.
// Gives the chart and the key to its shades.
function heatMap(axis, bands, noun, height) {
  const most = largest(bands.map(band => largest(band.values)));
  const shade = value => Math.round((HEAT_SHADES - 1) * (most > 1 ? Math.log(value) / Math.log(most) : 0.5));
  const floor = Math.log10(Math.max(bands[0].from, 1));
  const ceiling = Math.log10(Math.max(bands.at(-1).to, 2));
  const pad = Math.max(0.1, (1.3 - (ceiling - floor)) / 2);
  const y = ns => height * (ceiling + pad - Math.log10(Math.max(ns, 1))) / (ceiling - floor + 2 * pad);

  const chart = timeChart(axis, `${noun} latency over time`, width => {
    const plot = new Plot(axis, width, height);
    const shades = Array.from({length: HEAT_SHADES}, () => []);
    const factors = y(1) - y(2) >= 14 ? [1, 2, 5] : y(1) - y(3) >= 14 ? [1, 3] : [1];
    const stride = Math.ceil(14 / (y(1) - y(10)));

    for (let power = 0; power <= ceiling + pad; power += stride) {
      for (const ns of factors.map(factor => factor * 10 ** power)) {
        if (y(ns) >= 0 && y(ns) <= height) plot.addLevel(y(ns), tidy(duration(ns)));
      }
    }
    plot.addLevel(height, "");
    for (const {from, to, values} of bands) {
      values.forEach((value, step) => value &&
        shades[shade(value)].push(plot.box(step, step + 1, y(to), Math.max(y(from) - y(to), 1))));
    }
    plot.area.append(...shades.map((boxes, index) =>
      svg("path", {class: "cells", fill: `var(--heat${index})`, d: boxes.join("")})));
    return plot.finish((step, at) => {
      const busy = bands.filter(band => band.values[step]);
      const away = band => Math.abs((y(band.from) + y(band.to)) / 2 - at);
      if (!busy.length) return [["nothing", ""]];
      const near = busy.reduce((best, band) => away(band) < away(best) ? band : best);
      return [
        [`${duration(near.from)} to ${duration(near.to)}`, plural(near.values[step], noun),
          `var(--heat${shade(near.values[step])})`],
        ["all latencies", plural(sum(busy.map(band => band.values[step])), noun)],
      ];
    }, step => bands.findLast(band => band.values[step])?.to ?? 0);
  });
  const ramp = Array.from({length: HEAT_SHADES}, (_, index) => swatch(`var(--heat${index})`));
  return {chart, key: most > 1 && html("span.legend.control", {},
    html("span.ramp", {}, "1 ", ramp, ` ${plural(most, noun)}`))};
}
