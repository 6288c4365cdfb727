// The spec on the left; on the right one stage, as text, a diff, a drawing or machine code.

const SYNTAX = {
  spec: /(?<aside>#.*)|(?<keyword>\b(?:and|as|at|axis|classify|const|else|emit|fn|for|forcing|from|frozen|generate|if|import|in|labels|layer|model|not|of|or|param|return|reverse|smoothing|tag|var|vocab|watch)\b)|(?<value>\b[A-Z]\w*)|(?<literal>\b\d[\d.e]*|".*?")/g,
  ir: /(?<aside> : .*|[#;].*)|(?<keyword>\b\w+(?= .*\{$| \{$)|^\S+:)|(?<gradient>%grad\.[^\s,]*)|(?<value>[%@][^\s,()]*)|(?<literal>".*?")/g,
};

function highlighted(text, syntax) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(syntax)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(text.slice(end, match.index), html("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  return [...parts, text.slice(end)];
}

for (const stage of data.stages) {
  stage.lines = stage.text.split("\n").slice(0, -1);
  stage.nodes = stage.nodes.map(([place, operands, forward, rowless]) => ({ place, operands, forward, rowless }));
}
const planned = data.stages.length - 1;
const state = { stage: planned - 1, view: "Graph", place: "", kernel: data.kernels.findIndex(({ name }) => !name.startsWith("pack.")), match: 0 };

function lineOf(text, place, kind = "") {
  return html("div", { class: `line ${kind}`, ...(place && { "data-place": place }) }, highlighted(text, SYNTAX.ir));
}

// The browser lays a chunk out only when it comes into view.
function listing(lines) {
  const whole = html("div", {});
  for (let i = 0; i < lines.length; i += 100) whole.append(html("div", { class: "chunk" }, lines.slice(i, i + 100)));
  return whole;
}

function stageLine(stage, i, mark = "", kind = "") {
  return lineOf(mark + stage.lines[i], stage.nodes[stage.values[i]]?.place, kind);
}

function diffOf(stage) {
  if (!/[+-]/.test(stage.edits)) return html("div", { class: "path" }, "Nothing changes here.");
  const before = data.stages[state.stage - 1];
  const lines = [];
  let [oldAt, newAt, skipping] = [0, 0, false];
  [...stage.edits].forEach((edit, i) => {
    const near = /[+-]/.test(stage.edits.slice(Math.max(0, i - 3), i + 4));
    if (edit === "-") lines.push(stageLine(before, oldAt, "- ", "removed"));
    else if (near) lines.push(stageLine(stage, newAt, edit + " ", edit === "+" ? "added" : ""));
    else if (!skipping) lines.push(lineOf("⋯", "", "skipped"));
    skipping = !near;
    if (edit !== "+") ++oldAt;
    if (edit !== "-") ++newAt;
  });
  return listing(lines);
}

function kernelsOf(form) {
  const code = html("div", { id: "code" });
  const choose = (chosen) => {
    state.kernel = chosen;
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
    code.replaceChildren(listing(data.kernels[chosen][form].split("\n").map((text) => lineOf(text))));
    code.scrollTop = 0;
  };
  const buttons = data.kernels.map(({ name, begin, end }, i) => {
    const places = new Set(data.stages[planned].nodes.slice(begin, end).map((node) => node.place));
    return html("button", { title: name, "data-places": [...places].join(" "), onclick: () => choose(i) }, name);
  });
  choose(state.kernel);
  const byInterest = [...buttons].sort((a, b) => a.title.startsWith("pack.") - b.title.startsWith("pack."));
  return html("div", { class: "kernels" }, html("nav", {}, byInterest), code);
}

const VIEWS = {
  Graph: (stage) => drawGraph(stage, byId("gradient").checked),
  IR: (stage) => listing(stage.lines.map((_, i) => stageLine(stage, i))),
  Diff: diffOf,
  LLVM: () => kernelsOf("llvm"),
  Assembly: () => kernelsOf("asm"),
};
const showsCode = () => state.view === "LLVM" || state.view === "Assembly";

function light() {
  for (const node of document.querySelectorAll(".lit")) node.classList.remove("lit");
  const chosen = `[data-place="${state.place}"], [data-places~="${state.place}"]`;
  for (const node of document.querySelectorAll(chosen)) node.classList.add("lit");
  for (const node of document.querySelectorAll(".remarks")) {
    node.hidden = !byId("all-remarks").checked && node.dataset.of !== state.place;
    node.previousSibling.hidden = !node.hidden;
  }
  const count = byId("view").querySelectorAll(".lit").length;
  Object.assign(byId("next"), { hidden: !count, textContent: `${count} lit ↓` });
}

function visit(match) {
  const lit = byId("view").querySelectorAll(".lit");
  state.match = match % (lit.length || 1);
  lit[state.match]?.scrollIntoView({ block: "center", inline: "center" });
  if (showsCode()) lit[state.match]?.click();
}

function show(change) {
  Object.assign(state, change);
  if (showsCode() && "stage" in change) state.view = "IR";
  if (showsCode()) state.stage = planned;
  const stage = data.stages[state.stage];
  const tab = (text, pressed, onclick, more) => html("button", { "aria-pressed": pressed, onclick, ...more }, text);
  byId("stages").replaceChildren(...data.stages.map(({ name, edits, summary }, i) =>
    tab(name, i === state.stage, () => show({ stage: i }), { title: summary, class: i && !/[+-]/.test(edits) ? "idle" : "" })));
  byId("views").replaceChildren(...Object.keys(VIEWS).map((view) => tab(view, view === state.view, () => show({ view }))));
  byId("summary").textContent = stage.summary;
  byId("gradient-choice").hidden = state.view !== "Graph" || stage.nodes.every((node) => node.forward || !node.operands.length);
  byId("view").replaceChildren(VIEWS[state.view](stage));
  byId("view").scrollTo((byId("view").scrollWidth - byId("view").clientWidth) / 2, 0);
  light();
  visit(0);
}

function sourceLine(text, place, number) {
  const prose = (words) => words.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));
  const badge = ({ verdict, applied }) => html("span", { class: `verdict ${applied ? "" : "missed"}` }, verdict);
  const remarks = data.remarks.filter((remark) => remark.place === place);
  const share = data.shares[place] >= 0.005 ? `${Math.round(100 * data.shares[place])}%` : "";
  const line = html("div", { class: "line", "data-place": place }, html("span", { class: "number" }, `${number}`),
    html("span", {}, highlighted(text, SYNTAX.spec)),
    html("span", { class: "share", title: "Its share of the arithmetic, at lengths of 20" }, share));
  if (!remarks.length) return [line];
  return [line,
    html("div", { class: "verdicts" }, [...new Map(remarks.map((remark) => [remark.verdict, badge(remark)])).values()]),
    html("div", { class: "remarks", "data-of": place }, remarks.map((remark) =>
      html("div", { class: "remark" }, badge(remark), html("code", { class: "value" }, remark.subject),
        html("div", {}, prose(remark.message)), remark.advice && html("div", { class: "dim" }, "Help: ", prose(remark.advice)))))];
}

data.files.forEach((lines, file) => {
  if (!lines.length) return;
  byId("source").append(html("div", { class: "path" }, data.paths[file]),
    html("div", {}, lines.flatMap((text, i) => sourceLine(text, `${file}:${i + 1}`, i + 1))));
});
document.addEventListener("click", ({ target }) => {
  const place = target.closest("[data-place]")?.dataset.place ?? target.closest(".verdicts")?.nextSibling.dataset.of;
  if (!place) return;
  state.place = place === state.place ? "" : place;
  light();
  if (target.closest("#source")) visit(0);
  else byId("source").querySelector(".lit")?.scrollIntoView({ block: "nearest" });
});
byId("next").onclick = () => visit(state.match + 1);
byId("gradient").onchange = () => show({});
byId("all-remarks").onchange = light;
document.title = byId("name").textContent = data.name;
byId("about").textContent =
  `compiled for ${data.mode} · ${grouped(data.parameters)} parameters · ${data.kernels.length - 1} kernels`;
show({});
