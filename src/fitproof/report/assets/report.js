// Draws the charts, and adds tooltips and a table of contents that follows the reader.
// Users' text only ever reaches the page through textContent.
(() => {
  "use strict";
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  document.documentElement.classList.add("live");
  const tip = document.getElementById("tip");

  function showTip(text, event) {
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    tip.style.left = "0";
    const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8);
    const above = event.clientY - tip.offsetHeight - 12;
    tip.style.left = `${Math.max(left, 4)}px`;
    tip.style.top = `${above > 0 ? above : event.clientY + 18}px`;
  }

  function written(value, percent) {
    if (typeof value !== "number") return value;
    const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: percent ? 3 : 4 };
    return value.toLocaleString("en", { style: percent ? "percent" : "decimal", ...digits });
  }

  // Each line of a chart's tooltip is [title, fields, percent]; two fields make a range.
  function describe(datum, lines) {
    return lines
      .filter(([, fields]) => fields.every((field) => datum[field] != null))
      .map(([title, fields, percent]) => {
        const values = fields.map((field) => written(datum[field], percent)).join(" to ");
        return title ? `${title}: ${values}` : values;
      })
      .join("\n");
  }

  function theme(width) {
    const axis = {
      domain: false, ticks: false, labelFlush: false, labelPadding: 7, labelFontSize: 11, labelColor: "var(--faint)",
      titleFontSize: 11.5, titleFontWeight: 500, titleColor: "var(--soft)", titlePadding: 9,
      titleLimit: Math.max(width - 60, 200), gridColor: "var(--grid)", labelLimit: Math.min(width * 0.38, 300),
    };
    const font = getComputedStyle(document.body).fontFamily;
    return { font, axis, aria: false, background: null, padding: 2, view: { stroke: null } };
  }

  // Vega trips over a label such as "constructor", so that gets a zero-width space.
  const disguise = (key, value) => (typeof value === "string" && value in {} ? `${value}\u200b` : value);

  async function draw(plot) {
    const width = plot.clientWidth || 440; // a folded chart may have no width yet
    if (plot.drawnAt === width || !plot.isConnected) return;
    plot.drawnAt = width;
    const spec = JSON.parse(plot.nextElementSibling.textContent, disguise);
    const tooltip = (handler, event, item, value) =>
      showTip(value && describe(item.datum, spec.usermeta.tooltip), event);
    const sized = { ...spec, width, autosize: { type: "fit-x", contains: "padding" } };
    const stage = document.createElement("div");
    const options = {
      mode: "vega-lite", renderer: "svg", actions: false, config: theme(width), tooltip,
      ast: true, // the content security policy forbids eval
      logLevel: 1, // errors only: a layer with nothing to draw, such as missing intervals, is no fault
    };
    const drawn = await vegaEmbed(stage, sized, options);
    stage.className = "";
    plot.drawn?.finalize();
    plot.drawn = drawn;
    plot.signals = spec.params.map(({ name }) => name);
    plot.replaceChildren(stage);
    moveRules(plot);
    const { opens } = spec.usermeta;
    plot.classList.toggle("opens", opens.length > 0);
    drawn.view.addEventListener("click", (event, item) => {
      if (item?.datum) reveal(plot.closest("section"), opens.map((field) => item.datum[field]));
    });
  }

  const positions = {}; // of the rules that follow a control
  function moveRules({ drawn, signals = [] }) {
    const moved = signals.filter((name) => name in positions);
    for (const name of moved) drawn.view.signal(name, positions[name]);
    if (moved.length) drawn.view.runAsync();
  }

  function unpack(packed) {
    const bytes = Uint8Array.from(atob(packed.textContent), (letter) => letter.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  }

  async function load(runtime) {
    if (runtime) document.body.append(Object.assign(document.createElement("script"), { text: await unpack(runtime) }));
  }

  // One chart at a time, so that the page answers while they are drawn.
  let queue = load(document.getElementById("runtime"));
  const pause = () => new Promise((resume) => setTimeout(resume));
  const redraw = (plot) => (queue = queue.then(() => draw(plot)).catch(console.error).then(pause));
  const resized = new ResizeObserver((entries) => entries.forEach((entry) => redraw(entry.target)));
  function enliven(part) {
    for (const plot of all(".plot", part)) {
      redraw(plot);
      resized.observe(plot);
    }
  }
  enliven(document);

  // A control's views were written, and escaped, with the rest of the page. This only swaps them.
  async function choose(control, index) {
    const [handles, view, packs] = [".handles", ".view", "script"].map((part) => all(`:scope > ${part}`, control));
    const [list, track, output] = ["select", "input", "output"].map((part) => handles[0].querySelector(part));
    list.selectedIndex = index;
    output.textContent = list.options[index].text;
    if (track) Object.assign(track, { value: index, ariaValueText: output.textContent });
    const pack = packs[Math.floor(index / control.dataset.pack)];
    const states = await (pack.states ??= unpack(pack).then(JSON.parse));
    if (list.selectedIndex !== index) return; // the reader has moved on
    const [html, at] = states[index % control.dataset.pack];
    const open = all("details", view[0]).map((detail) => detail.open);
    for (const plot of all(".plot", view[0])) resized.unobserve(plot), plot.drawn?.finalize();
    view[0].style.minHeight = `${view[0].offsetHeight}px`; // or the page would jump until its charts are drawn
    view[0].innerHTML = html;
    all("details", view[0]).forEach((detail, place) => (detail.open = open[place]));
    enliven(view[0]);
    queue.then(() => (view[0].style.minHeight = ""));
    Object.assign(positions, at);
    all(".plot").forEach(moveRules);
  }

  // Chooses the view of each label in turn, each inside the one before.
  async function reveal(within, labels) {
    let first;
    for (const label of labels) {
      const option = all("option", within).find(({ value }) => value === String(label).replace(/\u200b$/, ""));
      if (!option) break;
      first ??= option.closest(".control");
      await choose(option.closest(".control"), option.index);
      within = option.closest(".control").querySelector(".view");
    }
    first?.scrollIntoView({ behavior: "smooth", block: "nearest" });
  }

  async function copy(button) {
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
    if (target.matches(".command button")) copy(target);
  });

  for (const type of ["pointermove", "pointerdown"]) {
    addEventListener(type, (event) => {
      if (!event.target.closest?.(".plot")) showTip(event.target.closest?.("[data-hint]")?.dataset.hint, event);
    });
  }

  const links = all("nav a").map((link) => [link, document.querySelector(link.getAttribute("href"))]);
  for (const [link, section] of links) {
    link.addEventListener("click", (event) => {
      event.preventDefault(); // in a notebook's frame, the link would load the notebook
      section.scrollIntoView({ behavior: "smooth" });
    });
  }
  function follow() {
    const [here] = links.findLast(([, section]) => section.getBoundingClientRect().top < 120) ?? links[0];
    for (const [link] of links) link.classList.toggle("here", link === here);
    tip.hidden = true;
  }
  addEventListener("scroll", follow, { passive: true });
  follow();

  addEventListener("beforeprint", () => {
    const folded = all("details:not([open])");
    const unfold = (open) => folded.forEach((detail) => (detail.open = open));
    unfold(true);
    addEventListener("afterprint", () => unfold(false), { once: true });
  });

  if (window.frameElement) {
    const root = document.documentElement;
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
})();
