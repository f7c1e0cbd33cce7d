// Draws the page from the object in #data. Whatever comes from there goes in as text, never markup.
"use strict";

const byId = (id) => document.getElementById(id);
const { title, runs, roofs, kernels, run } = JSON.parse(byId("data").textContent);

const sum = (items, key) => items.reduce((total, item) => total + item[key], 0);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const billionsASecond = (amount, ms) => (ms > 0 ? amount / ms / 1e6 : 0);
const rate = (value) => (value > 0 ? value.toFixed(1) : "\u2013");
const percent = (value) => `${(100 * value).toFixed(1)}%`;
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

const totalMs = sum(run.profile, "ms");
const calls = run.profile.map((call, number) => {
  const arithmeticMs = roofs ? call.operations / roofs.gflops / 1e6 : 0;
  const memoryMs = roofs ? call.bytes / roofs.gigabytes / 1e6 : 0;
  return {
    ...call,
    number,
    share: totalMs > 0 ? call.ms / totalMs : 0,
    gflops: billionsASecond(call.operations, call.ms),
    gigabytes: billionsASecond(call.bytes, call.ms),
    intensity: call.operations / call.bytes,
    ofRoof: call.ms > 0 ? Math.max(arithmeticMs, memoryMs) / call.ms : 0,
    limit: memoryMs > arithmeticMs ? "memory" : "arithmetic",
    marks: [], // the elements that stand for it
  };
});

// Appends an element, which is SVG if its parent is.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function addMark(call, parent, tag, attributes = {}) {
  const mark = add(parent, tag, { ...attributes, class: call.limit });
  mark.onclick = () => choose(call);
  call.marks.push(mark);
  return mark;
}

const tooltip = (call) => `${call.kernel}: ${call.ms.toFixed(3)} ms, ${rate(call.gflops)} GFLOP/s`;

// The kernel of the chosen call.

const views = { trace: "Schedule", definition: "Definition", source: "C" };
let chosenCall = null;
let chosenView = "trace";

function choose(call, view = chosenView) {
  for (const mark of chosenCall?.marks ?? []) mark.classList.remove("chosen");
  for (const mark of call.marks) mark.classList.add("chosen");
  for (const tab of byId("tabs").children) tab.classList.toggle("chosen", tab.value === view);
  [chosenCall, chosenView] = [call, view];

  const kernel = kernels.find((each) => each.name === call.kernel);
  const absent = kernel && view === "trace" ? "No steps: the loops run as defined." : "Not known.";
  byId("kernel-name").textContent = call.kernel;
  byId("kernel-nodes").textContent = `Call ${call.number}${call.nodes && ": "}${call.nodes}`;
  byId("code").textContent = kernel?.[view] || absent;
}

function drawTabs() {
  for (const [view, label] of Object.entries(views))
    add(byId("tabs"), "button", { value: view }, label).onclick = () => choose(chosenCall, view);
}

// The summary.

function drawHeader() {
  const inputs = run.inputs.map((each) => `${each.name}: ${each.dtype}[${each.shape.join(", ")}]`);
  const setting = [run.target, plural(run.threads, "thread"), `median of ${plural(runs, "run")}`];
  document.title = `${title}: Tenon profile`;
  byId("title").textContent = title;
  byId("setting").textContent = [...setting, ...inputs].join("  \u00b7  ");

  const kernelCount = new Set(calls.map((call) => call.kernel)).size;
  const speed = billionsASecond(sum(calls, "operations"), totalMs);
  const figures = {
    "Time in kernels": `${totalMs.toFixed(totalMs < 1 ? 3 : 2)} ms`,
    "Overall speed": `${rate(speed)} GFLOP/s`,
    "Calls": `${calls.length}, of ${plural(kernelCount, "kernel")}`,
    "Multiply-add peak": roofs ? `${rate(roofs.gflops)} GFLOP/s` : "not measured",
    "Memory bandwidth": roofs ? `${rate(roofs.gigabytes)} GB/s` : "not measured",
  };
  for (const [label, value] of Object.entries(figures)) {
    const card = add(byId("figures"), "div");
    add(card, "dt", {}, label);
    add(card, "dd", {}, value);
  }
}

function drawTimeline() {
  for (const call of calls)
    addMark(call, byId("timeline"), "div", { title: tooltip(call) }).style.flex = call.ms * 1e6;
}

// The roofline.

// Maps a range that holds all of `values` onto the pixels from `start` to `end`.
function logarithmicAxis(values, start, end) {
  const low = smallest(values) / 1.6;
  const high = largest(values) * 1.6;
  const at = (value) => start + ((end - start) * Math.log(value / low)) / Math.log(high / low);
  const digits = high / low > 2000 ? [1] : [1, 2, 5];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
    for (const digit of digits) ticks.push(Number(`${digit}e${power}`));
  return { low, high, at, ticks: ticks.filter((tick) => low <= tick && tick <= high) };
}

function drawAxes(svg, x, y) {
  const [left, right, bottom, top] = [x.at(x.low), x.at(x.high), y.at(y.low), y.at(y.high)];
  for (const tick of x.ticks) {
    add(svg, "path", { class: "grid", d: `M${x.at(tick)} ${top}V${bottom}` });
    add(svg, "text", { x: x.at(tick), y: bottom + 15, "text-anchor": "middle" }, tick);
  }
  for (const tick of y.ticks) {
    add(svg, "path", { class: "grid", d: `M${left} ${y.at(tick)}H${right}` });
    add(svg, "text", { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" }, tick);
  }
  const [across, up] = [`${(left + right) / 2} ${bottom + 33}`, `11 ${(top + bottom) / 2}`];
  const centred = { "text-anchor": "middle" };
  add(svg, "text", { ...centred, transform: `translate(${across})` }, "operations per byte");
  add(svg, "text", { ...centred, transform: `translate(${up}) rotate(-90)` }, "GFLOP/s");
}

function drawRoofs(svg, x, y) {
  const first = Math.max(x.low, y.low / roofs.gigabytes);
  const [startX, startY] = [x.at(first), y.at(first * roofs.gigabytes)];
  const [ridgeX, ridgeY] = [x.at(roofs.gflops / roofs.gigabytes), y.at(roofs.gflops)];
  const endX = x.at(x.high);
  add(svg, "path", { class: "roof", d: `M${startX} ${startY}L${ridgeX} ${ridgeY}H${endX}` });

  const degrees = (Math.atan2(ridgeY - startY, ridgeX - startX) * 180) / Math.PI;
  const slope = `translate(${ridgeX} ${ridgeY}) rotate(${degrees}) translate(-12 -7)`;
  const label = { class: "label", "text-anchor": "end" };
  add(svg, "text", { ...label, transform: slope }, `${rate(roofs.gigabytes)} GB/s`);
  add(svg, "text", { ...label, x: endX, y: ridgeY - 14 }, `${rate(roofs.gflops)} GFLOP/s`);
}

function drawRoofline() {
  const svg = byId("roofline");
  const shown = calls.filter((call) => call.gflops > 0 && call.bytes > 0);
  const ridge = roofs ? roofs.gflops / roofs.gigabytes : 1;
  const peak = roofs ? roofs.gflops : 1;
  const x = logarithmicAxis([ridge / 4, ridge * 2, ...shown.map((c) => c.intensity)], 50, 632);
  const y = logarithmicAxis([peak / 4, peak, ...shown.map((c) => c.gflops)], 362, 6);
  drawAxes(svg, x, y);
  if (roofs) drawRoofs(svg, x, y);
  for (const call of shown.sort((a, b) => b.ms - a.ms)) {
    const r = Math.max(2.5, 28 * Math.sqrt(call.share));
    const [cx, cy] = [x.at(call.intensity), y.at(call.gflops)];
    add(addMark(call, svg, "circle", { cx, cy, r }), "title", {}, tooltip(call));
  }
  const hidden = calls.length - shown.length;
  byId("legend").textContent = [
    "A dot is a call, and its area is its time.",
    roofs ? "Arithmetic limits the blue ones, and memory the orange ones." : "",
    roofs ? "A call can pass a roof if its data is in cache, or if it saves arithmetic." : "",
    hidden ? `Not shown: ${plural(hidden, "call")} with no arithmetic.` : "",
  ].join(" ");
}

// The table.

const columns = [
  { key: "number", label: "call", ascending: true },
  { key: "kernel", label: "kernel", ascending: true },
  { key: "ms", label: "ms", spell: (ms) => ms.toFixed(3) },
  { key: "share", label: "share", spell: percent },
  { key: "gflops", label: "GFLOP/s", spell: rate },
  { key: "gigabytes", label: "GB/s", spell: rate },
  ...(roofs ? [{ key: "ofRoof", label: "of roof", spell: (v) => `${(100 * v).toFixed(0)}%` }] : []),
  { key: "tasks", label: "tasks" },
  { key: "nodes", label: "model nodes", ascending: true },
];

// A second click on the same column reverses the order.
function sortBy(column) {
  const before = column.header.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : column.ascending;
  for (const other of columns) other.header.removeAttribute("aria-sort");
  column.header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const { key } = column;
  const order = (a, b) => (ascending ? 1 : -1) * ((a[key] > b[key]) - (a[key] < b[key]));
  for (const call of [...calls].sort(order)) byId("calls").append(call.row);
}

function drawTable() {
  for (const column of columns) {
    column.header = add(byId("columns"), "th", { class: column.key });
    add(column.header, "button", {}, column.label).onclick = () => sortBy(column);
  }
  const longest = largest(calls.map((call) => call.ms));
  for (const call of calls) {
    call.row = addMark(call, byId("calls"), "tr", { tabindex: 0, title: call.nodes });
    call.row.onkeydown = (event) => event.key === "Enter" && call.row.click();
    call.row.addEventListener("click", () => byId("kernel").scrollIntoView({ block: "nearest" }));
    call.row.style.setProperty("--bar", `${(80 * call.ms) / longest}px`);
    for (const { key, spell = String } of columns)
      add(call.row, "td", { class: key }, spell(call[key]));
  }
  sortBy(columns.find((column) => column.key === "ms"));
}

drawHeader();
drawTimeline();
drawRoofline();
drawTable();
if (calls.length) {
  drawTabs();
  choose(calls.reduce((slowest, call) => (call.ms > slowest.ms ? call : slowest)));
}
