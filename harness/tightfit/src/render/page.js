"use strict";
const [KIB, MIB, GIB] = [2 ** 10, 2 ** 20, 2 ** 30];
const HEIGHT = 340;
const MARGIN = { left: 62, right: 12, top: 36, bottom: 24 };
// From the bottom: what seldom changes first, so that the bands above it stay readable.
const STEADY = ["neighbours", "context", "modules", "runtime", "stacks"];

function size(bytes) {
  const [unit, name] =
    bytes < KIB ? [1, "B"] : bytes < MIB ? [KIB, "KiB"] : bytes < 1024 * GIB ? [MIB, "MiB"] : [GIB, "GiB"];
  const count = bytes / unit;
  return `${count.toFixed(count < 100 && bytes % unit ? 1 : 0)} ${name}`;
}

// Strings among the children become text nodes, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(parent, tag, attributes, text = "") {
  const made = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return parent.appendChild(made);
}

function read(figure) {
  const timeline = JSON.parse(figure.dataset.timeline);
  const names = figure.dataset.kinds.split(" ");
  for (const sample of timeline.samples) {
    sample.held = Object.fromEntries(names.map((name, position) => [name, sample.own[position]]));
    sample.held.neighbours = sample.neighbours;
    sample.total = Object.values(sample.held).reduce((sum, bytes) => sum + bytes);
    sample.reach = sample.refused?.short ? timeline.cap + sample.refused.short : sample.total;
  }
  const held = (kind) => timeline.samples.some((sample) => sample.held[kind] > 0);
  const own = timeline.samples.map((sample) => sample.total - sample.neighbours);
  const [most, peak] = [Math.max(...own), own.indexOf(Math.max(...own))];
  return { ...timeline, most, peak, kinds: [...new Set([...STEADY, ...names])].filter(held) };
}

// A run far below the cap gets a scale of its own; a request far above it is cut off.
function scales({ samples, cap }, width) {
  const most = (key) => Math.max(MIB, ...samples.map((sample) => sample[key]));
  const reach = Math.max(most("total"), Math.min(most("reach"), cap * 1.4));
  const top = (reach < cap / 5 ? reach * 1.1 : Math.max(reach, cap)) * 1.04;
  const step = (width - MARGIN.left - MARGIN.right) / samples.length;
  const [low, high] = [HEIGHT - MARGIN.bottom, MARGIN.top];
  const x = (position) => MARGIN.left + position * step;
  return { top, step, x, y: (bytes) => low - (Math.min(bytes, top) / top) * (low - high) };
}

function drawAxes(svg, { samples }, { top, x, y }) {
  const [left, right] = [x(0), x(samples.length)];
  const tick = 2 ** Math.ceil(Math.log2(top / 6));
  for (let bytes = 0; bytes <= top; bytes += tick) {
    const text = bytes === 0 ? "0" : tick >= GIB ? `${bytes / GIB} GiB` : size(bytes);
    shape(svg, "line", { class: "grid", x1: left, x2: right, y1: y(bytes), y2: y(bytes) });
    shape(svg, "text", { x: left - 6, y: y(bytes) + 4, "text-anchor": "end" }, text);
  }
  const every = Math.ceil(samples.length / Math.max(1, Math.floor((right - left) / 110)));
  for (let position = 0; position < samples.length && x(position) < right - 30; position += every) {
    const place = { x: x(position + 0.5), y: HEIGHT - 7, "text-anchor": "middle" };
    shape(svg, "text", place, samples[position].change);
  }
}

function drawBands(svg, { samples, kinds }, { x, y }) {
  const edge = (heights) => heights.flatMap((bytes, at) => [`${x(at)},${y(bytes)}`, `${x(at + 1)},${y(bytes)}`]);
  let below = samples.map(() => 0);
  for (const kind of kinds) {
    const above = samples.map((sample, position) => below[position] + sample.held[kind]);
    shape(svg, "polygon", { class: `band ${kind}`, points: [...edge(above), ...edge(below).reverse()].join(" ") });
    below = above;
  }
}

function drawMarks(svg, { samples, cap, peak }, { top, step, x, y }) {
  const [left, right] = [x(0), x(samples.length)];
  samples.forEach((sample, position) => {
    if (!sample.refused) return;
    const [middle, width] = [x(position + 0.5), Math.max(3, step - 2)];
    const box = { x: middle - width / 2, width, y: y(sample.reach), height: y(sample.total) - y(sample.reach) };
    shape(svg, "rect", { class: "refusal", ...box });
    shape(svg, "path", { class: "mark", d: `M${middle - 5},${MARGIN.top - 14}h10l-5,9z` });
  });
  if (cap <= top) shape(svg, "line", { class: "cap", x1: left, x2: right, y1: y(cap), y2: y(cap) });
  const capText = `cap ${size(cap)}${cap > top ? ", far above this chart" : ""}`;
  shape(svg, "text", { class: "label", x: left + 4, y: y(cap) - 6 }, capText);

  const first = samples.findIndex((sample) => sample.refused);
  if (first >= 0) {
    const { at, refused } = samples[first];
    const text = `${at[0]} refused${refused.short ? `, ${size(refused.short)} short` : ""}`;
    const label = shape(svg, "text", { class: "label bad", y: MARGIN.top - 20 }, text);
    const length = label.getComputedTextLength();
    label.setAttribute("x", Math.max(0, Math.min(x(first + 0.5) - length / 2, right - length)));
  }
  shape(svg, "circle", { class: "peak", cx: x(peak + 0.5), cy: y(samples[peak].total), r: 4 });
}

function details({ kinds, free }, sample) {
  const row = (bytes, ...name) => element("div", "row", element("span", "", ...name), size(bytes));
  const [call, ...stack] = sample.at;
  const lines = [element("b", "", call)];
  if (sample.refused) {
    const { asked, wanted, short } = sample.refused;
    lines.push(element("div", "bad", `refused: asked ${asked ? `${size(asked)} ` : ""}for ${wanted}`));
    if (short) lines.push(element("div", "bad", `${size(short)} more would have let it through`));
  } else if (sample.by) {
    lines.push(` ${sample.by < 0 ? "−" : "+"}${size(Math.abs(sample.by))}`);
  }
  const held = kinds.filter((kind) => sample.held[kind] > 0).reverse();
  return [
    ...lines,
    ...stack.map((caller) => element("div", "caller", caller)),
    element("hr", ""),
    row(Math.max(0, free - sample.total), "free"),
    ...held.map((kind) => row(sample.held[kind], element("i", kind), kind)),
  ];
}

function followPointer(figure, svg, timeline, { step, x, y, top }) {
  const tip = figure.appendChild(element("div", "tip"));
  tip.setAttribute("role", "status");
  const cursor = shape(svg, "rect", { class: "cursor", y: y(top), height: y(0) - y(top), width: 0 });
  const { samples } = timeline;
  let current = 0;
  const hide = () => {
    tip.hidden = true;
    cursor.setAttribute("width", 0);
  };
  const show = (position) => {
    current = Math.max(0, Math.min(samples.length - 1, position));
    cursor.setAttribute("x", x(current));
    cursor.setAttribute("width", Math.max(1.5, step));
    tip.replaceChildren(...details(timeline, samples[current]));
    tip.hidden = false;
    const fitsRight = x(current + 1) + 12 + tip.offsetWidth <= figure.clientWidth;
    tip.style.left = `${fitsRight ? x(current + 1) + 12 : Math.max(0, x(current) - 12 - tip.offsetWidth)}px`;
  };
  svg.addEventListener("pointermove", (event) => {
    const offset = event.clientX - svg.getBoundingClientRect().left;
    // In a long run a refusal is narrower than a pixel.
    const near = samples.findIndex((sample, at) => sample.refused && Math.abs(x(at + 0.5) - offset) < 5);
    const under = Math.floor((offset - x(0)) / step);
    show(near >= 0 && !samples[under]?.refused ? near : under);
  });
  svg.addEventListener("keydown", (event) => {
    const target = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: samples.length }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    show(target);
  });
  svg.addEventListener("pointerleave", hide);
  svg.addEventListener("blur", hide);
  hide();
}

function draw(figure, timeline) {
  const keys = [...timeline.kinds].reverse();
  if (timeline.samples.some((sample) => sample.refused)) keys.push("refused");
  const legend = element("div", "legend", ...keys.map((key) => element("span", "", element("i", key), key)));
  legend.append(element("span", "", element("i", "dot"), `the run's peak, ${size(timeline.most)}`));
  figure.innerHTML = `<svg tabindex="0" role="img" aria-label="Memory over time, by kind"></svg>`;
  figure.prepend(legend);
  const [svg, scale] = [figure.querySelector("svg"), scales(timeline, figure.clientWidth)];
  svg.setAttribute("width", figure.clientWidth);
  svg.setAttribute("height", HEIGHT);
  for (const part of [drawAxes, drawBands, drawMarks]) part(svg, timeline, scale);
  followPointer(figure, svg, timeline, scale);
}

for (const figure of document.querySelectorAll("figure")) {
  const timeline = read(figure);
  draw(figure, timeline);
  addEventListener("resize", () => {
    if (figure.clientWidth !== figure.querySelector("svg").clientWidth) draw(figure, timeline);
  });
}
