// Draws the charts, and gives their numbers as tooltips and tables. It builds on report.js.
"use strict";
const REACH = 40; // pixels from a line or a dot, within which it is pointed at

// Vega trips over a label such as "constructor", so that gets a zero-width space.
const disguise = (key, value) => (typeof value === "string" && value in {} ? `${value}\u200b` : value);
const specOf = (plot) => JSON.parse(plot.nextElementSibling.textContent, disguise);

function written(value, percent) {
  if (typeof value !== "number") return value;
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: percent ? 3 : 4 };
  return value.toLocaleString("en", { style: percent ? "percent" : "decimal", ...digits });
}

// One line of a tooltip, or one cell of a table. Two fields make a range.
function told(datum, { fields, percent }) {
  const values = fields.map((field) => datum[field]);
  return values.includes(null) ? "" : values.map((value) => written(value, percent)).join(" to ");
}

function tooltipOf(datum, lines) {
  const known = lines.filter((line) => told(datum, line));
  return known.map((line) => (line.titled ? `${line.title}: ` : "") + told(datum, line)).join("\n");
}

function tableOf({ data: { values }, usermeta: { tooltip } }) {
  const kinds = tooltip.map(({ fields }) => (values.some((datum) => typeof datum[fields[0]] === "string") ? "words" : ""));
  const cell = (datum, line, at) => {
    const made = element("td", { className: kinds[at] }, told(datum, line));
    if (typeof datum[line.fields[0]] === "number") made.dataset.value = datum[line.fields[0]];
    return made;
  };
  const head = element("tr", {}, ...tooltip.map(({ title }, at) => element("th", { className: kinds[at] }, title)));
  const rows = values.map((datum) => element("tr", {}, ...tooltip.map((line, at) => cell(datum, line, at))));
  const table = element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
  const box = element("div", { className: "table long" }, element("div", { tabIndex: 0 }, table));
  equipTable(box);
  return box;
}

function distanceToSegment(point, from, to) {
  const [across, down] = [to.x - from.x, to.y - from.y];
  const along = ((point.x - from.x) * across + (point.y - from.y) * down) / (across ** 2 + down ** 2) || 0;
  const share = Math.min(Math.max(along, 0), 1);
  return Math.hypot(from.x + share * across - point.x, from.y + share * down - point.y);
}

// The dot nearest to the pointer, on the line that is nearest to it.
function nearestDot(plot, event, joined) {
  const dots = all(".hover_marks path", plot);
  if (!dots.length) return;
  const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(dots[0].parentNode.getScreenCTM().inverse());
  const away = (dot) => distanceToSegment(pointer, dot.__data__, dot.__data__);
  const latest = new Map(); // dot of each series
  let nearest, least = REACH;
  for (const dot of dots) {
    const series = dot.__data__.datum[joined?.series];
    const before = (joined && !joined.except.includes(series) && latest.get(series)) || dot;
    latest.set(series, dot);
    const distance = distanceToSegment(pointer, before.__data__, dot.__data__);
    if (distance < least) [nearest, least] = [away(before) < away(dot) ? before : dot, distance];
  }
  nearest?.classList.add("near");
  return nearest;
}

// Chooses the view of each label in turn, each inside the one before.
async function reveal(within, labels) {
  let first;
  for (const label of labels) {
    const option = all("option", within).find(({ value }) => disguise("", value) === String(label));
    if (!option) break;
    const control = option.closest(".control");
    first ??= control;
    await choose(control, option.index);
    within = control.querySelector(".view");
  }
  first?.scrollIntoView({ behavior: "smooth", block: "nearest" });
}

const rulePositions = {};
function moveRules({ drawn, signals = [] }) {
  const moved = signals.filter((name) => name in rulePositions);
  for (const name of moved) drawn.view.signal(name, rulePositions[name]);
  if (moved.length) drawn.view.runAsync();
}

function themeAt(width) {
  const axis = {
    domain: false, ticks: false, labelFlush: false, labelPadding: 7, labelFontSize: 11, labelColor: "var(--faint)",
    titleFontSize: 11.5, titleFontWeight: 500, titleColor: "var(--soft)", titlePadding: 9,
    titleLimit: Math.max(width - 60, 200), gridColor: "var(--grid)", labelLimit: Math.min(width * 0.45, 300),
  };
  const font = getComputedStyle(document.body).fontFamily;
  return { font, axis, aria: false, background: null, padding: 2, view: { stroke: null } };
}

async function draw(plot) {
  const width = plot.clientWidth || 440; // a folded chart may have no width yet
  if (plot.drawnAt === width || !plot.isConnected) return;
  plot.drawnAt = width;
  const spec = specOf(plot);
  const sized = { ...spec, width, autosize: { type: "fit-x", contains: "padding" } };
  const stage = element("div");
  const options = {
    mode: "vega-lite", renderer: "svg", actions: false, config: themeAt(width), tooltip: () => {},
    ast: true, // the content security policy forbids eval
    logLevel: 1, // errors only: a layer with nothing to draw, such as missing intervals, is no fault
  };
  const drawn = await vegaEmbed(stage, sized, options);
  stage.className = "";
  plot.drawn?.finalize();
  plot.replaceChildren(stage);

  const { tooltip, joined, opens } = spec.usermeta;
  const markOf = ({ target }) => target.__data__?.tooltip && target;
  plot.describe = (event) => {
    const mark = nearestDot(plot, event, joined) ?? markOf(event);
    return mark ? tooltipOf(mark.__data__.datum, tooltip) : "";
  };
  plot.onclick = (event) => {
    const datum = markOf(event)?.__data__.datum;
    if (datum) reveal(plot.closest("section"), opens.map((field) => datum[field]));
  };
  plot.classList.toggle("opens", opens.length > 0);
  moveRules(Object.assign(plot, { drawn, signals: spec.params.map(({ name }) => name) }));
}

async function loadRuntime(packed) {
  if (packed) document.body.append(element("script", { text: await unpack(packed) }));
}

// One chart at a time, so that the page answers while they are drawn.
let queue = loadRuntime(document.getElementById("runtime"));
const pause = () => new Promise((resume) => setTimeout(resume));
const redraw = (plot) => (queue = queue.then(() => draw(plot)).catch(console.error).then(pause));
const resized = new ResizeObserver((entries) => {
  for (const { target: plot } of entries) {
    if (plot.isConnected) redraw(plot);
    else {
      resized.unobserve(plot);
      plot.drawn?.finalize();
    }
  }
});

function equipChart(plot) {
  redraw(plot);
  resized.observe(plot);
  const summary = element("summary", { ariaLabel: `${plot.ariaLabel}, as a table` }, "As a table");
  const numbers = element("details", { className: "numbers" }, summary);
  const fill = () => fitTable(numbers.appendChild(tableOf(specOf(plot))));
  numbers.addEventListener("toggle", fill, { once: true });
  const caption = plot.parentNode.querySelector("figcaption");
  (caption ?? plot.parentNode).append(numbers);
}

all(".plot").forEach(equipChart);
addEventListener("chosen", ({ target, detail }) => {
  Object.assign(rulePositions, detail);
  all(".plot").forEach(moveRules);
  all(".plot", target).forEach(equipChart);
});
// Printing does not wait for the queue, so each chart is drawn now, at the paper's width.
addEventListener("beforeprint", () => all(".plot").forEach(draw));
addEventListener("afterprint", () => all(".plot").forEach(redraw));
