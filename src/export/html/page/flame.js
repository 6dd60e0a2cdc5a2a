// A flame graph, with callers above. A click or Enter zooms in on a frame.

const FRAME_HEIGHT = 19;
const LETTER_WIDTH = 6.7;

// `frames` are in depth-first order, each with `depth`, `name` and `total`.
function flameTree(frames) {
  const root = {name: "all", total: 0, children: []};
  const path = [root];
  for (const frame of frames) {
    const node = {...frame, parent: path[frame.depth], children: []};
    node.parent.children.push(node);
    path[frame.depth + 1] = node;
  }
  return root;
}

// Warm colours are for time, and cold ones for counts.
function flameColour(name, isTime) {
  let hash = 7;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 1009;
  return `hsl(${(isTime ? 14 : 185) + hash % 36} ${(isTime ? 78 : 50) + hash % 15}% var(--flame-light))`;
}

function neighbour(node, key) {
  const siblings = node.parent?.children ?? [];
  const place = siblings.indexOf(node);
  return {ArrowUp: node.parent, ArrowDown: node.children[0], ArrowLeft: siblings[place - 1], ArrowRight: siblings[place + 1]}[key];
}

// `show` writes a frame's total, and `measure` names it. Gives the graph and its controls.
function flameGraph(frames, total, measure, show) {
  const root = Object.assign(flameTree(frames), {total});
  const drawnAs = new Map();
  let zoomed = root;
  let current = root; // where the keys are
  let wanted = "";

  function showValues(node, point) {
    showTip(point, node.name, [[measure, show(node.total)], ["share of all", percent(node.total, total)],
      ...node.own ? [["in itself", show(node.own)]] : []]);
  }

  function showCurrent() {
    // A frame outside the zoom, or too narrow to draw, is brought into view.
    if (!drawnAs.has(current)) zoom(current);
    drawnAs.forEach((element, node) => element.classList.toggle("current", node === current));
    drawnAs.get(current).scrollIntoView({block: "nearest"});
    const box = drawnAs.get(current).getBoundingClientRect();
    showValues(current, {clientX: box.left, clientY: box.bottom - 10});
  }

  function zoom(node) {
    current = zoomed = node;
    reset.hidden = node === root;
    graph.redraw();
  }

  function frame(node, x, width, depth, dim) {
    const room = Math.floor((width - 8) / LETTER_WIDTH);
    const amount = ` (${show(node.total)})`;
    const name = node.name.length <= room ? node.name : room > 2 ? `${node.name.slice(0, room - 1)}…` : "";
    const element = svg("g", {
      class: dim || !node.name.toLowerCase().includes(wanted) ? "dim" : null,
      transform: `translate(${x.toFixed(1)},${depth * FRAME_HEIGHT})`,
      pointermove: event => showValues(node, event),
      pointerleave: hideTipUnlessTouched,
      click(event) {
        zoom(node);
        showValues(node, event);
      },
    }, svg("rect", {width: Math.max(width - 1, 0.6), height: FRAME_HEIGHT - 1, rx: 2, fill: flameColour(node.name, show === duration)}),
    name && svg("text", {x: 4, y: 13}, name, node.name.length + amount.length <= room && svg("tspan", {}, amount)));
    drawnAs.set(node, element);
    return element;
  }

  const graph = responsive("div.flame", {
    tabindex: 0, role: "application",
    "aria-label": `Flame graph of ${measure}. Arrows move, Enter zooms in, and Escape zooms out.`,
    focus: () => graph.matches(":focus-visible") && showCurrent(),
    pointerleave: hideTipUnlessTouched,
    keydown(event) {
      if (event.key === "Enter" || event.key === " ") zoom(current);
      else if (event.key === "Escape" && zoomed !== root) zoom(root);
      else if (event.key.startsWith("Arrow")) current = neighbour(current, event.key) ?? current;
      else return;
      event.preventDefault();
      showCurrent();
    },
  }, fullWidth => {
    const above = [];
    drawnAs.clear();
    for (let node = zoomed.parent; node; node = node.parent) above.unshift(node);
    const drawn = above.map((node, depth) => frame(node, 0, fullWidth, depth, true));
    let deepest = 0;

    (function draw(node, x, depth) {
      const width = fullWidth * node.total / zoomed.total;
      if (width < 0.5) return;
      deepest = Math.max(deepest, depth);
      drawn.push(frame(node, x, width, depth, false));
      for (const child of node.children) {
        draw(child, x, depth + 1);
        x += fullWidth * child.total / zoomed.total;
      }
    })(zoomed, 0, above.length);
    return svg("svg", {width: fullWidth, height: (deepest + 1) * FRAME_HEIGHT, "aria-hidden": "true"}, drawn);
  });
  const reset = html("button.link.reset", {
    hidden: "",
    click() {
      zoom(root);
      graph.focus();
    },
  }, "Reset zoom");
  const search = html("input", {
    type: "search", placeholder: "Highlight", "aria-label": "Highlight functions",
    input(event) {
      wanted = event.target.value.toLowerCase();
      graph.redraw();
    },
  });
  return {graph, controls: html("span.control", {}, reset, search)};
}
