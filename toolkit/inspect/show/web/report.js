// A run's headline figures, its curves, and samples with their attention.

const PLOT = { width: 560, height: 220, left: 52, right: 540, top: 12, bottom: 194 };
const brief = (x) => (Math.abs(x) >= 1000 ? grouped(x) : `${Number(x.toPrecision(4))}`);
const last = data.points.at(-1);

// Round numbers that span the range.
function ticks(low, high, least = 0) {
  const rough = Math.max((high - low || Math.abs(high) || 1) / 5, least);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((size) => size * unit >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(2, Math.ceil(high / step) - first + 1) }, (_, i) => (first + i) * step);
}

function chart(title, curves, logarithmic = false) {
  const scale = logarithmic ? Math.log10 : (value) => value;
  const series = Object.entries(curves)
    .map(([name, points]) => [name, points.filter(([, value]) => value !== null && Number.isFinite(scale(value)))])
    .filter(([, points]) => points.length);
  if (!series.length) return "";
  const values = series.flatMap(([, points]) => points.map(([, value]) => scale(value)));
  const levels = ticks(Math.min(0, ...values), Math.max(...values), logarithmic ? 1 : 0);
  const end = Math.max(...series.map(([, points]) => points.at(-1)[0]));
  const x = (step) => PLOT.left + (step / end) * (PLOT.right - PLOT.left);
  const y = (level) => PLOT.bottom - ((level - levels[0]) / (levels.at(-1) - levels[0])) * (PLOT.bottom - PLOT.top);

  const legend = series.map(([name]) => html("span", { class: name }));
  const cursor = svg("line", { class: "cursor", y1: PLOT.top, y2: PLOT.bottom });
  const read = (step) => {
    series.forEach(([name, points], i) => {
      const [at, value] = points.reduce((a, b) => (Math.abs(b[0] - step) < Math.abs(a[0] - step) ? b : a));
      legend[i].textContent = `${name} ${brief(value)} at step ${grouped(at)}`;
    });
    filled(cursor, { x1: x(step), x2: x(step), opacity: step < end ? 1 : 0 }, []);
  };
  const follow = ({ offsetX, currentTarget }) => {
    const share = ((offsetX * PLOT.width) / currentTarget.clientWidth - PLOT.left) / (PLOT.right - PLOT.left);
    read(end * Math.min(1, Math.max(0, share)));
  };
  read(end);
  return html("section", { class: "card chart" }, html("div", { class: "caption" }, html("h2", {}, title), legend),
    svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, onmousemove: follow, onmouseleave: () => read(end) },
      levels.flatMap((level) => [
        svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y(level), y2: y(level) }),
        svg("text", { x: PLOT.left - 8, y: y(level) + 4, "text-anchor": "end" }, brief(logarithmic ? 10 ** level : level))]),
      ticks(0, end, 1).filter((step) => step <= end).map((step) =>
        svg("text", { x: x(step), y: PLOT.bottom + 18, "text-anchor": "middle" }, step ? grouped(step) : "step 0")),
      series.map(([name, points]) => svg("g", { class: name },
        svg("polyline", { points: points.map(([step, value]) => `${x(step)},${y(scale(value))}`).join(" ") }),
        points.length < 40 && points.map(([step, value]) => svg("circle", { cx: x(step), cy: y(scale(value)), r: 3 })))),
      cursor));
}

function sample({ inputs, output, reference, plot }) {
  const rows = [...inputs.filter(Boolean).map((text) => ["Input", text]), ["Output", output], ["Reference", reference]];
  const map = plot && new DOMParser().parseFromString(plot, "image/svg+xml").documentElement;
  return html("section", { class: `card sample ${map && map.getAttribute("width") > 760 ? "wide" : ""}` },
    html("dl", {}, rows.flatMap(([name, text]) => [html("dt", {}, name), html("dd", {}, text)])), map);
}

const curve = (records, key, change = (value) => value) =>
  records.filter((record) => record[key] !== null).map((record) => [record.step, change(record[key])]);
const losses = (change) => ({ training: curve(data.points, "loss", change), validation: curve(data.validations, "loss", change) });
const notice = (text) => html("div", { class: "card dim" }, text);
const best = data.validations.findLast((validation) => validation.best && validation.loss !== null);
const seconds = data.points.reduce((sum, point) => sum + point.seconds, 0);
const figures = [
  last && ["Steps", grouped(last.step)],
  last && ["Epoch", grouped(last.epoch)],
  last && ["Time in steps", seconds < 120 ? `${seconds.toFixed(1)} s` : `${grouped(seconds / 60)} min`],
  best && (data.perplexity ? ["Validation perplexity", brief(Math.exp(best.loss))] : ["Validation loss", brief(best.loss)]),
  best && data.metric && [data.metric, brief(best.metric ?? NaN)],
  best && ["Best step", grouped(best.step)],
];

document.title = byId("name").textContent = data.name;
byId("about").textContent = `${data.folder} · ${grouped(data.parameters)} parameters`;
filled(byId("figures"), {}, figures.filter(Boolean).map(([name, value]) =>
  html("div", { class: "card" }, html("span", { class: "dim" }, name), html("b", {}, value))));
filled(byId("charts"), {}, [
  chart("Loss", losses()),
  data.perplexity && chart("Perplexity", losses(Math.exp), true),
  chart("Learning rate", { training: curve(data.points, "lr") }),
  chart(data.perplexity ? "Target tokens a second" : "Examples a second", { training: curve(data.points, "speed") }),
  data.metric && chart(data.metric, { validation: curve(data.validations, "metric") }),
  !last && notice("No steps are recorded."),
]);
filled(byId("samples"), {}, data.samples.length ? data.samples.map(sample) : [notice(data.saved
  ? "No samples. They need a model that predicts from an input, and validation text or --test."
  : "Samples will appear once the run has saved a model.")]);
