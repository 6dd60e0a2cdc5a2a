// A flame graph, with callers above. A click zooms in on a frame.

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

function flameColour(name) {
  let hash = 7;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 1009;
  return `hsl(${14 + hash % 36} ${78 + hash % 15}% var(--flame-light))`;
}

// `show` writes a frame's total, and `measure` names it. Gives the graph and a box that searches it.
function flameGraph(frames, total, measure, show) {
  const root = Object.assign(flameTree(frames), {total});
  let focus = root;
  let wanted = "";

  function frame(node, x, width, depth, dim) {
    const room = Math.floor((width - 8) / LETTER_WIDTH);
    const label = node.name.length <= room ? node.name : room > 2 ? `${node.name.slice(0, room - 1)}…` : "";
    const lines = [[measure, show(node.total)], ["share of all", percent(node.total, total)]];
    if (node.own) lines.push(["in itself", show(node.own)]);
    return svg("g", {
      class: dim || !node.name.toLowerCase().includes(wanted) ? "dim" : null,
      transform: `translate(${x.toFixed(1)},${depth * FRAME_HEIGHT})`,
      pointermove: event => showTip(event, node.name, lines),
      pointerleave: hideTip,
      click() {
        focus = node;
        hideTip();
        graph.redraw();
      },
    }, svg("rect", {width: Math.max(width - 1, 0.6), height: FRAME_HEIGHT - 1, rx: 2, fill: flameColour(node.name)}),
    label && svg("text", {x: 4, y: 13}, label));
  }

  const graph = responsive("div.flame", fullWidth => {
    const above = [];
    for (let node = focus.parent; node; node = node.parent) above.unshift(node);
    const drawn = above.map((node, depth) => frame(node, 0, fullWidth, depth, true));
    let deepest = 0;

    (function draw(node, x, depth) {
      const width = fullWidth * node.total / focus.total;
      if (width < 0.5) return;
      deepest = Math.max(deepest, depth);
      drawn.push(frame(node, x, width, depth, false));
      for (const child of node.children) {
        draw(child, x, depth + 1);
        x += fullWidth * child.total / focus.total;
      }
    })(focus, 0, above.length);
    return svg("svg", {width: fullWidth, height: (deepest + 1) * FRAME_HEIGHT, role: "img",
      "aria-label": "Flame graph"}, drawn);
  });
  const search = html("input.control", {
    type: "search", placeholder: "Highlight", "aria-label": "Highlight functions",
    input(event) {
      wanted = event.target.value.toLowerCase();
      graph.redraw();
    },
  });
  return {graph, search};
}
