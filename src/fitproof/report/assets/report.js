// Tooltips, controls, tables and printing. The page is whole without this; nothing is computed here.
// Users' text reaches the page only through textContent, or in HTML that was escaped in Python.
"use strict";
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
root.classList.add("live");

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed.textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// Tooltips

const tip = document.getElementById("tip");

function showTip(text, event) {
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8);
  const above = event.clientY - tip.offsetHeight - (event.pointerType === "touch" ? 32 : 12);
  tip.style.left = `${Math.max(left, 4)}px`;
  tip.style.top = `${above > 0 ? above : event.clientY + 18}px`;
}

for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, (event) => {
    all(".near").forEach((point) => point.classList.remove("near"));
    const pointed = event.target.closest?.(".plot, [data-hint]");
    showTip(pointed?.describe?.(event) ?? pointed?.dataset.hint, event);
  });
}
addEventListener("keydown", () => (tip.hidden = true));

// Tables

const SORTED_FROM = 6, FILTERED_FROM = 20; // rows
const NUMBER = /^[<>≤≥ ]*([-+]?)\p{Sc}?(\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)(?![\d,.]*\d|[-:/]\w)/u;
const alphabet = new Intl.Collator("en", { numeric: true });

// Numbers come first, then words, then blanks, whichever way each kind is sorted.
function sortKey(cell) {
  const text = [...cell.childNodes].find((part) => !part.matches?.("svg, sup, small"))?.textContent ?? "";
  const [, sign, digits] = text.match(NUMBER) ?? [];
  const value = +(cell.dataset.value ?? sign + digits?.replaceAll(",", ""));
  return { kind: !Number.isNaN(value) ? 0 : text ? 1 : 2, value, text };
}

// Rising, then falling, then as the rows came.
function sortBy(head, rows) {
  const order = { ascending: "descending", descending: null, null: "ascending" }[head.ariaSort];
  for (const other of head.parentNode.cells) other.ariaSort = other === head ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const keyed = rows.map((row) => ({ row, ...sortKey(row.cells[head.cellIndex]) }));
  if (order) keyed.sort((a, b) => a.kind - b.kind || sign * (a.kind ? alphabet.compare(a.text, b.text) : a.value - b.value));
  rows[0].parentNode.append(...keyed.map(({ row }) => row));
}

function filterOf(rows) {
  const label = `Filter these ${rows.length.toLocaleString("en")} rows`;
  const field = element("input", { type: "search", className: "scripted", placeholder: label, ariaLabel: label });
  const count = element("output");
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join("\n").toLowerCase());
  field.addEventListener("input", () => {
    const wanted = field.value.trim().toLowerCase();
    rows.forEach((row, at) => (row.hidden = !texts[at].includes(wanted)));
    count.textContent = wanted && `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows match “${wanted}”`;
  });
  return element("search", {}, field, count);
}

// On a phone or on paper, a table that is too wide gives each row several lines.
function fitTable(box) {
  box.classList.remove("reflowed");
  const scroller = box.querySelector("table").parentNode;
  const cramped = root.classList.contains("printing") || innerWidth <= 560;
  box.classList.toggle("reflowed", cramped && scroller.scrollWidth > scroller.clientWidth + 1);
}
const fitTables = (within) => all(".table", within).forEach(fitTable);

function equipTable(box) {
  const [heads, rows] = [all("th", box), all("tbody tr", box)];
  for (const cell of all("td", box)) cell.dataset.title = heads[cell.cellIndex].textContent;
  if (rows.length >= FILTERED_FROM) box.querySelector("table").parentNode.before(filterOf(rows));
  for (const head of heads.filter((head) => head.textContent && rows.length >= SORTED_FROM)) {
    head.replaceChildren(element("button", { type: "button", onclick: () => sortBy(head, rows) }, head.textContent));
  }
}

all(".table").forEach(equipTable);
fitTables(document);
let fittedAt = innerWidth;
addEventListener("resize", () => {
  if (fittedAt !== innerWidth) fitTables(document);
  fittedAt = innerWidth;
});
addEventListener("toggle", ({ target }) => fitTables(target), { capture: true });

// Controls. Their views were written with the rest of the page, and are only swapped here.

async function choose(control, index) {
  const [[handles], [view], packs] = [".handles", ".view", "script"].map((part) => all(`:scope > ${part}`, control));
  const [list, track, output] = ["select", "input", "output"].map((part) => handles.querySelector(part));
  list.selectedIndex = index;
  output.textContent = list.options[index].text;
  if (track) Object.assign(track, { value: index, ariaValueText: output.textContent });
  const pack = packs[Math.floor(index / control.dataset.pack)];
  const states = await (pack.states ??= unpack(pack).then(JSON.parse));
  if (list.selectedIndex !== index) return; // the reader has moved on
  const [html, positions] = states[index % control.dataset.pack];
  const folds = () => all("details:not(.numbers)", view);
  const unfolded = folds().map((fold) => fold.open);
  view.innerHTML = html;
  folds().forEach((fold, place) => (fold.open = unfolded[place]));
  all(".table", view).forEach(equipTable);
  fitTables(view);
  view.dispatchEvent(new CustomEvent("chosen", { bubbles: true, detail: positions }));
}

function copyCommand(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // The newer clipboard interface is refused in a notebook's frame.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

addEventListener("input", ({ target }) => {
  if (target.closest(".handles")) choose(target.closest(".control"), target.selectedIndex ?? target.valueAsNumber);
});
addEventListener("click", ({ target }) => {
  if (target.matches(".handles button")) choose(target.closest(".control"), +target.value);
  if (target.matches(".command button")) copyCommand(target);
});

// The contents follow the reader.

const contents = all("nav a").map((link) => [link, document.querySelector(link.hash)]);
function markPlace() {
  const [here] = contents.findLast(([, section]) => section.getBoundingClientRect().top < 120) ?? contents[0];
  for (const [link] of contents) link.classList.toggle("here", link === here);
  tip.hidden = true;
}
addEventListener("scroll", markPlace, { passive: true });
markPlace();

addEventListener("beforeprint", () => {
  const folded = all("details:not([open], .numbers)");
  const prepare = (printing) => {
    folded.forEach((detail) => (detail.open = printing));
    root.classList.toggle("printing", printing);
    fitTables(document);
  };
  prepare(true);
  addEventListener("afterprint", () => prepare(false), { once: true });
});

if (window.frameElement) {
  const fit = () => root.offsetHeight && (frameElement.style.height = `${root.offsetHeight + 1}px`);
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(root);
  // A notebook has a theme of its own, which shows in the colour of its text.
  const match = () => {
    const [red, green, blue] = parent.getComputedStyle(frameElement ?? root).color.match(/[\d.]+/g) ?? [];
    root.style.colorScheme = +red + +green + +blue > 384 ? "dark" : "light";
  };
  match();
  setInterval(match, 500);
}
