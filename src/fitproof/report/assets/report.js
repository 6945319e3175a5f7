// Draws the charts, and adds tooltips and a table of contents that follows the reader.
// Users' text only ever reaches the page through textContent.
(() => {
  "use strict";
  const all = (selector) => [...document.querySelectorAll(selector)];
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
    if (plot.drawnAt === width) return;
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
    plot.replaceChildren(stage);
  }

  async function unpack(packed) {
    if (!packed) return;
    const bytes = Uint8Array.from(atob(packed.textContent), (letter) => letter.charCodeAt(0));
    const script = document.createElement("script");
    script.text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
    document.body.append(script);
  }

  // One chart at a time, so that the page answers while they are drawn.
  let queue = unpack(document.getElementById("runtime"));
  const pause = () => new Promise((resume) => setTimeout(resume));
  const redraw = (plot) => (queue = queue.then(() => draw(plot)).catch(console.error).then(pause));
  const resized = new ResizeObserver((entries) => entries.forEach((entry) => redraw(entry.target)));
  for (const plot of all(".plot")) {
    redraw(plot);
    resized.observe(plot);
  }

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
