// Draws a stage in layers. Each loop and kernel is a box, and each loop is laid out on its own.

const GAP = { x: 16, y: 30, inside: 14, row: 16, letter: 6.7 };
const WIDEST_LAYER = 820;
const LONGEST_ROUTED = 12; // Longer edges take no room of their own, and are faint.

// Values without rows are weights and the like. They are named where they are used.
function boxesOf(stage, withGradient) {
  const captions = [];
  stage.values.forEach((value, i) => (captions[value] ??= stage.lines[i].trim().split(" : ")[0]));
  const varies = [];
  stage.nodes.forEach(({ operands, rowless }, value) => {
    varies[value] = !rowless || operands.some((operand) => varies[operand]);
  });
  let next = 0;
  function within(begin, end) {
    const boxes = [];
    for (let value = begin; value < end; ) {
      const region = stage.regions[next]?.[2] === value ? stage.regions[next++] : ["", "", value, value + 1];
      const [kind, rows, from, to] = region;
      const box = { kind, title: kind && `${kind} ${rows}`, values: [], rows: [] };
      for (value = from; value < to; ++value) {
        if (varies[value] && (withGradient || stage.nodes[value].forward)) box.values.push(value);
      }
      if (kind.endsWith("scan")) box.children = within(from, to);
      else box.rows = box.values.map((each) => [each, captions[each].replace(/^store | "[^"]*->.*?"/g, "")]);
      if (box.values.length) boxes.push(box);
    }
    return boxes;
  }
  return within(0, stage.nodes.length);
}

function edgesAmong(boxes, nodes) {
  const home = new Map(boxes.flatMap((box) => box.values.map((value) => [value, box])));
  return boxes.flatMap((to) => {
    const sources = new Set(to.values.flatMap((value) => nodes[value].operands.map((x) => home.get(x))));
    return [...sources].filter((from) => from && from !== to)
      .map((from) => ({ from, to, carry: from.values[0] > to.values[0], via: [] }));
  });
}

// Each box goes as late as its users allow, and then lower still if its layer is full.
function layersOf(boxes, edges) {
  for (const box of boxes) Object.assign(box, { above: [], below: [] });
  const join = (from, to) => (from.below.push(to), to.above.push(from));
  for (const { from, to } of edges) join(from, to);
  const under = (box) => Math.max(0, ...box.above.map((other) => other.layer + 1));
  for (const box of boxes) box.layer = under(box);
  for (const box of [...boxes].reverse()) {
    if (box.below.length) box.layer = Math.min(...box.below.map((other) => other.layer)) - 1;
  }
  const layers = [];
  const taken = (layer) => (layers[layer] ??= []).reduce((sum, box) => sum + box.width, 0);
  for (const box of boxes) {
    box.layer = Math.max(box.layer, under(box));
    while (taken(box.layer) && taken(box.layer) + box.width > WIDEST_LAYER) ++box.layer;
    layers[box.layer].push(box);
  }
  // The edges from one box share a lane through the layers that they cross.
  for (const box of boxes) Object.assign(box, { above: [], below: [], lane: [] });
  for (const edge of edges) {
    edge.far = edge.to.layer - edge.from.layer > LONGEST_ROUTED;
    for (let layer = edge.from.layer + 1; !edge.far && layer < edge.to.layer; ++layer) {
      const stop = (edge.from.lane[layer] ??= { width: 0, height: 0, above: [], below: [] });
      if (!stop.above.length) (layers[layer] ??= []).push(stop), join(edge.via.at(-1) ?? edge.from, stop);
      edge.via.push(stop);
    }
    if (!edge.far) join(edge.via.at(-1) ?? edge.from, edge.to);
  }
  return layers.filter(Boolean);
}

// Puts boxes as near to their neighbours as they can be. Those that would overlap move as one.
function spread(layer, side) {
  const mean = (boxes) => boxes.reduce((sum, box) => sum + box.x, 0) / boxes.length;
  for (const box of layer) box.wish = box[side].length ? mean(box[side]) * 0.8 : box.x ?? 0;
  layer.sort((a, b) => a.wish - b.wish);
  const runs = [];
  let offset = 0;
  for (const box of layer) {
    box.x = offset + box.width / 2;
    offset += box.width + GAP.x;
    let run = { boxes: [box], shift: box.wish - box.x };
    while (runs.length && runs.at(-1).shift > run.shift) {
      const boxes = [...runs.pop().boxes, ...run.boxes];
      run = { boxes, shift: boxes.reduce((sum, each) => sum + each.wish - each.x, 0) / boxes.length };
    }
    runs.push(run);
  }
  for (const { boxes, shift } of runs) for (const box of boxes) box.x += shift;
}

function layOut(box, nodes) {
  const heading = box.title ? GAP.row + 6 : 3;
  if (!box.children) {
    box.width = GAP.letter * Math.max(box.title.length, ...box.rows.map(([, text]) => text.length)) + 18;
    box.height = heading + GAP.row * box.rows.length + 4;
    return;
  }
  for (const child of box.children) layOut(child, nodes);
  box.edges = edgesAmong(box.children, nodes);
  const layers = layersOf(box.children, box.edges.filter((edge) => !edge.carry));
  for (let round = 0; round < 7; ++round) {
    for (const layer of round % 2 ? [...layers].reverse() : layers) spread(layer, round % 2 ? "below" : "above");
  }
  const all = layers.flat();
  const left = all.reduce((least, each) => Math.min(least, each.x - each.width / 2), Infinity) - GAP.inside;
  box.width = 0;
  let y = heading + GAP.inside;
  for (const layer of layers) {
    const depth = Math.max(0, ...layer.map((each) => each.height));
    for (const each of layer) {
      Object.assign(each, { x: each.x - left, y, floor: y + depth });
      box.width = Math.max(box.width, each.x + each.width / 2 + 2 * GAP.inside);
    }
    y += depth + GAP.y;
  }
  box.height = y - GAP.y + GAP.inside;
}

function pathOf({ from, to, carry, via }, right) {
  if (carry) {
    return `M${from.x} ${from.y + from.height}V${from.floor + 7}H${right}V${to.y - 12}H${to.x + 12}V${to.y}`;
  }
  let path = `M${from.x} ${from.y + from.height}`;
  let last = from;
  for (const stop of [...via, to]) {
    const x = stop.x + Math.max(-stop.width / 3, Math.min(stop.width / 3, (last.x - stop.x) / 4));
    const middle = (last.floor + stop.y) / 2;
    path += `V${last.floor}C${last.x} ${middle} ${x} ${middle - 4} ${x} ${stop.y}`;
    last = stop;
  }
  return path;
}

function contentsOf(box, nodes) {
  const paths = box.edges.map((edge) =>
    svg("path", { class: `edge ${edge.carry ? "carry" : edge.far ? "far" : ""}`, d: pathOf(edge, box.width - GAP.inside) }));
  const boxes = box.children.map((child) => {
    const light = (on) => () => box.edges.forEach(({ from, to }, i) => {
      if (from === child || to === child) paths[i].classList.toggle("near", on);
    });
    const top = child.title ? GAP.row + 6 : 3;
    return svg("g", { class: `box ${child.kind}`, transform: `translate(${child.x - child.width / 2} ${child.y})`,
      onmouseenter: light(true), onmouseleave: light(false) },
      svg("rect", { width: child.width, height: child.height, rx: 7 }),
      svg("text", { class: "title", x: 9, y: 16 }, child.title),
      child.children ? contentsOf(child, nodes) : child.rows.map(([value, text], i) =>
        svg("g", { class: "row", "data-place": nodes[value].place },
          svg("rect", { x: 3, y: top + i * GAP.row, width: child.width - 6, height: GAP.row }),
          svg("text", { x: 9, y: top + i * GAP.row + 12 }, text))));
  });
  return [...paths, ...boxes];
}

function drawGraph(stage, withGradient) {
  const whole = { title: "", children: boxesOf(stage, withGradient) };
  layOut(whole, stage.nodes);
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8,
    markerUnits: "userSpaceOnUse", orient: "auto" }, svg("path", { d: "M0 1L8 4L0 7z" }));
  // It shrinks to fit the pane, but no further than can be read.
  const size = { width: whole.width, viewBox: `0 0 ${whole.width} ${Math.max(whole.height, 0)}`, style: `min-width: ${0.75 * whole.width}px` };
  return svg("svg", { class: "drawing", ...size }, arrow, contentsOf(whole, stage.nodes));
}
