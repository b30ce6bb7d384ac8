"use strict";
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const CHART = { width: 280, height: 130, left: 38, top: 22, bottom: 110, padding: 8 };
const TOTALS = {
  wrinkle_length: { heading: "Wrinkle length", unit: "eye distances", closeUpUnit: "px", decimals: 2 },
  wrinkle_count: { heading: "Wrinkles", decimals: 0 },
  inflammatory: { heading: "Inflamed", decimals: 0 },
  hyperpigmentation: { heading: "Pigmented", decimals: 0 },
  lesion_area: { heading: "Lesion area", unit: "eye distances²", closeUpUnit: "px²", decimals: 3 },
};
const VERDICT_CLASSES = { "=": "within", "!": "exceeds", "?": "unmeasured", a: "other-area" };
const FLAG_TEXTS = { blur: "blurred", smile: "smiling", turned: "head turned", uncertain_fit: "uncertain fit of the face" };
const OBSTACLE_TEXTS = {
  other_method: "they were analysed with different methods or settings. Analyse both again in one run",
  unknown_method: "release 0.1.0 recorded neither its settings nor the image quality. Analyse them again",
  close_up: "close-ups have no common scale or position",
  quality: "a quality flag applies",
  resolution: "the face has many more pixels in one of them",
};
const totals = data.totalNames.map((name) => TOTALS[name]);
let series;

const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const formatFlags = (sample) => sample.flags.map((flag) => FLAG_TEXTS[flag] ?? flag.replaceAll("_", " ")).join(", ");
const formatTotal = (value, total) => value === null ? "–" : value.toFixed(series.face_id === null ? 0 : total.decimals);
const formatMethod = (method) => method ? `${method.name}, version ${method.version}, sensitivity ${method.sensitivity}` : "release 0.1.0";
const formatHeading = (total) => total.heading + (total.unit ? ` (${series.face_id === null ? total.closeUpUnit : total.unit})` : "");

// Row 0 is the sum over the regions. "_r" and "_l" are the person's sides.
function listRowNames() {
  const names = series.regions.map((name) => name.replace(/_r$/, ", right").replace(/_l$/, ", left").replaceAll("_", " "));
  return series.face_id === null ? ["close-up"] : ["whole face", ...names];
}

function formatTime(time, isShort = false) {
  if (series.axis === "order") return `no. ${time}`;
  if (series.axis === "video") return time < 120 ? `${time.toFixed(1)} s` : `${Math.floor(time / 60)}:${String(Math.floor(time % 60)).padStart(2, "0")}`;
  const text = new Date(1000 * time).toISOString().slice(0, 16).replace("T", " ");
  return isShort && series.samples.at(-1).time - series.samples[0].time > 86400 ? text.slice(0, 10) : text;
}

function formatSeriesName({ axis, face_id, video_index, sampleCount }) {
  const subject = face_id === null ? "Close-ups" : `Face ${face_id}`, video = video_index ? ` in video ${video_index + 1}` : "";
  return `${subject}${video}: ${formatCount(sampleCount, { date: "dated photo", order: "undated photo", video: "keyframe" }[axis])}`;
}

function appendSvgElement(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// Each cell is its text, or [text, class name].
function fillTable(table, headings, rows) {
  table.replaceChildren();
  for (const cells of [headings, ...rows]) {
    table.insertRow().append(...cells.map((cell) => {
      const [textContent, className = ""] = [cell].flat();
      return Object.assign(document.createElement(cells === headings ? "th" : "td"), { textContent, className });
    }));
  }
}

// The two selected sample indices, the earlier first.
const getSelection = () => ["#before select", "#after select"].map((selector) => Number($(selector).value)).sort((a, b) => a - b);

function selectPair(pair) {
  [$("#before select").value, $("#after select").value] = pair;
  const [before, after] = pair.map((index) => series.samples[index]), comparison = series.comparisons[pair.join(" ")];
  const [healed = [], unexaminedBefore = [], added = [], unexaminedAfter = []] = comparison?.lesions ?? [];
  drawPicture($("#before"), before, healed, "healed");
  drawPicture($("#after"), after, added, "new");
  $("#verdict").textContent = describeComparison(comparison);
  const unexaminedCount = unexaminedBefore.length + unexaminedAfter.length;
  $("#lesion-changes").textContent = !comparison?.lesions ? "" :
    `Lesions: ${added.length} new, ${healed.length} healed, ${after.detail.marks.lesions.length - added.length - unexaminedAfter.length} in both` +
    (unexaminedCount ? `, ${unexaminedCount} on skin that only one image shows.` : ".") +
    (added.length + healed.length ? " A faint lesion can be found in one image and missed in the other." : "");
  $("#changes-legend").hidden = !comparison?.verdicts;
  fillTable($("#changes"), ["Region", ...totals.map(formatHeading)], listRowNames().map((name, row) => [name, ...totals.map((total, column) => {
    const values = (row === 0 && comparison?.sums?.[column]) || [before, after].map((sample) => sample.totals[column][row]);
    const texts = values.map((value) => formatTotal(value, total));
    if (!comparison || values.every((value) => value === null)) return texts[0];
    return comparison.obstacle ? texts.join(" | ") : [texts.join(" → "), VERDICT_CLASSES[comparison.verdicts[column][row]]];
  })]));
  drawCharts();
}

function describeComparison(comparison) {
  if (!comparison) return series.samples.length > 1 ? "Select two different images to compare them." : "A comparison needs a second image.";
  if (comparison.obstacle) return `These two cannot be compared: ${OBSTACLE_TEXTS[comparison.obstacle]}.`;
  const codes = comparison.verdicts.join(""), count = codes.split("!").length - 1;
  if (codes.includes("?")) return "The repeatability is measured only for the default method and sensitivity, so no change is rated.";
  if (count) return `${formatCount(count, "total")} changed by more than the repeatability.`;
  return codes.includes("=") ? "No total changed by more than the repeatability." : "These two cannot be compared: they have no region and total in common.";
}

function drawPicture(figure, sample, changedIndices, changeClass) {
  const svg = figure.querySelector("svg"), [width, height] = data.view, { picture, marks } = sample.detail;
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const missingText = !marks ? "Totals only" : series.axis === "video" ? "Pass the video as --source to see the frame" : "The photo is missing or has changed";
  if (picture) appendSvgElement(svg, "image", { href: picture, width, height });
  else appendSvgElement(svg, "text", { x: width / 2, y: height - 24, fill: "white", "font-size": 22, "text-anchor": "middle" }, missingText);
  const group = appendSvgElement(svg, "g", { class: "marks" });
  for (const points of marks?.outlines ?? []) appendSvgElement(group, "polygon", { class: "outline", points });
  for (const points of marks?.wrinkles ?? []) appendSvgElement(group, "polyline", { class: "wrinkle", points });
  marks?.lesions.forEach(([cx, cy, radius, kind], index) => {
    appendSvgElement(group, "circle", { class: kind, cx, cy, r: radius + 3 });
    const side = 2 * radius + 20;
    if (changedIndices.includes(index)) appendSvgElement(group, "rect", { class: changeClass, x: cx - side / 2, y: cy - side / 2, width: side, height: side });
  });
  figure.querySelector("figcaption").textContent = formatFlags(sample);
}

function classifyPoint({ isBaseline, sinceBaseline: { obstacle, verdicts } }, column, row) {
  if (obstacle) return ["unknown_method", "close_up"].includes(obstacle) ? "unmeasured" : "incomparable";
  const verdictClass = VERDICT_CLASSES[verdicts[column][row]] ?? "other-area";
  return isBaseline ? "baseline" : verdictClass === "other-area" ? "incomparable" : verdictClass;
}

function drawCharts() {
  const column = $("#total").selectedIndex;
  $("#charts").replaceChildren();
  listRowNames().forEach((name, row) => {
    if (series.samples.some((sample) => sample.totals[column][row] !== null)) drawChart(name, column, row);
  });
}

// No curve joins two methods, or passes through a point that cannot be compared.
function drawChart(name, column, row) {
  const { width, height, left, top, bottom, padding } = CHART, { samples } = series, total = totals[column];
  const svg = appendSvgElement($("#charts"), "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": name });
  const [start, end] = [samples[0].time, samples.at(-1).time];
  // The regions share one scale, so that a small total looks small.
  const maximum = Math.max(...samples.map(({ totals }) => row ? Math.max(...totals[column].slice(1)) : totals[column][0])) || 1;
  const timeToX = (time) => left + padding + (end > start ? (time - start) / (end - start) : 0.5) * (width - left - 2 * padding);
  const valueToY = (value) => bottom - padding - value / maximum * (bottom - top - 2 * padding);
  const drawVerticalLine = (x, className) => appendSvgElement(svg, "line", { class: className, x1: x, x2: x, y1: top, y2: bottom });
  appendSvgElement(svg, "text", { class: "title", x: left, y: top - 6 }, name);
  appendSvgElement(svg, "rect", { x: left, y: top, width: width - left - 1, height: bottom - top });
  for (const value of [0, maximum]) appendSvgElement(svg, "text", { x: left - 4, y: valueToY(value) + 4, "text-anchor": "end" }, formatTotal(value, total));
  appendSvgElement(svg, "text", { x: left, y: bottom + 14 }, formatTime(start, true));
  appendSvgElement(svg, "text", { x: width, y: bottom + 14, "text-anchor": "end" }, formatTime(end, true));
  for (const index of getSelection()) drawVerticalLine(timeToX(samples[index].time), "selection");
  const curves = series.methods.map(() => []), curveGroup = appendSvgElement(svg, "g", {});
  samples.forEach((sample, index) => {
    const value = sample.totals[column][row], cx = timeToX(sample.time), previous = samples[index - 1];
    if (previous && previous.method !== sample.method) drawVerticalLine((timeToX(previous.time) + cx) / 2, "method-change");
    if (value === null) return;
    const pointClass = classifyPoint(sample, column, row), cy = valueToY(value);
    if (pointClass !== "incomparable" && (series.axis === "video" || !sample.sinceBaseline.obstacle)) curves[sample.method].push(cx, cy);
    const point = appendSvgElement(svg, "circle", { class: pointClass, cx, cy, r: samples.length > 60 ? 1.6 : 3.5 });
    appendSvgElement(point, "title", {}, [formatTime(sample.time), sample.label, formatTotal(value, total), formatFlags(sample)].filter(Boolean).join(" · "));
    if (!sample.detail) return;
    point.classList.add("selectable");
    point.onclick = () => selectPair([getSelection()[0], index].sort((a, b) => a - b));
  });
  for (const points of curves) appendSvgElement(curveGroup, "polyline", { points });
}

function listNotes() {
  const { axis, face_id, samples, sampleCount, methods } = series, detailedCount = samples.filter((sample) => sample.detail).length;
  return [
    axis === "order" && "These results have no EXIF date, so they are in the order of the file.",
    axis !== "video" && face_id !== null && "Faces are numbered by their size in each photo, and are not recognised: check that these show one person.",
    detailedCount < sampleCount && `Of ${formatCount(sampleCount, "result")}, ${samples.length} are plotted and ${detailedCount} can be selected, spread over time.`,
    methods.length > 1 && `The method changes at each dashed line, and a step there is no change of the skin: ${methods.map(formatMethod).join("; ")}.`,
    methods.length === 1 && `Method: ${formatMethod(methods[0])}.`,
  ].filter(Boolean);
}

// Prefers the comparable pair that ends last and, among those, starts first.
function findDefaultPair(indices) {
  const pairs = indices.toReversed().flatMap((after) => indices.filter((before) => before < after).map((before) => [before, after]));
  return pairs.find((pair) => !series.comparisons[pair.join(" ")].obstacle) ?? pairs[0] ?? [indices[0], indices[0]];
}

function showSeries() {
  series = data.series[$("#series").selectedIndex];
  const { samples, methods } = series, indices = [...samples.keys()].filter((index) => samples[index].detail);
  $("#notes").replaceChildren(...listNotes().map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  $("#comparison").classList.toggle("totals-only", !samples.some((sample) => sample.detail?.marks));
  for (const select of document.querySelectorAll("figure select")) {
    select.replaceChildren(...indices.map((index) => new Option(`${formatTime(samples[index].time)} · ${samples[index].label}`, index)));
    select.onchange = () => selectPair(getSelection());
  }
  $("#total").replaceChildren(...totals.map((total) => new Option(formatHeading(total))));
  $("#total").selectedIndex = Math.max(totals.findIndex((_, column) => samples.some((sample) => sample.totals[column][0])), 0);
  fillTable($("#samples"), ["Time", "Image", ...totals.map(formatHeading), methods.length > 1 ? "Method and quality flags" : "Quality flags"], samples.map((sample) => [
    formatTime(sample.time), sample.label, ...totals.map((total, column) => formatTotal(sample.totals[column][0], total)),
    [methods.length > 1 && formatMethod(methods[sample.method]), formatFlags(sample)].filter(Boolean).join("; "),
  ]));
  selectPair(findDefaultPair(indices));
}

document.title = $("#name").textContent = data.name;
$("#summary").textContent = [
  ...(data.series.length === 1 ? [formatSeriesName(data.series[0])] : [`${data.seriesCount} series`]),
  ...(data.seriesCount > data.series.length ? [`the ${data.series.length} longest are shown`] : []),
  ...(data.unanalysedCount ? [`${data.unanalysedCount} not analysed`] : []),
].join(" · ");
$("#series").replaceChildren(...data.series.map((entry) => new Option(formatSeriesName(entry))));
$("#series").hidden = data.series.length < 2;
$("#series").onchange = showSeries;
$("#total").onchange = drawCharts;
$("main").hidden = !data.series.length;
$("#unanalysed").hidden = !data.unanalysedCount;
$("#unanalysed h2").textContent = `Not analysed${data.unanalysedCount > data.unanalysed.length ? ` (the first ${data.unanalysed.length})` : ""}`;
fillTable($("#unanalysed table"), [], data.unanalysed.map(([label, ...statuses]) => (
  [label, statuses.find((status) => !["ok", "not_run"].includes(status))?.replace("_", " ") ?? "no visible skin"])));
if (data.series.length) showSeries();
