"use strict";
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const PLOT_LEFT = 120, BAND_HEIGHT = 62, BAND_GAP = 10, AXIS_HEIGHT = 24;

function decodeColumns(columns) {
  return Object.fromEntries(Object.entries(columns).map(([name, text]) => {
    const binary = atob(text), bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    return [name, new Float32Array(bytes.buffer)];
  }));
}

const track = decodeColumns(data.track), rowCount = track.frame.length;
const { time: stageTime, ...stages } = decodeColumns(data.stats ?? {});
const fullRange = [track.time[0], Math.max(track.time[rowCount - 1], track.time[0] + 0.001)];
let [viewStart, viewEnd] = fullRange, currentRow = 0, dragStart = null;

const startsFrame = (row) => row === 0 || track.frame[row] !== track.frame[row - 1];
const createRowFilter = (face) => (row) => face < 0 || track.face[row] === face;
const getFaceColour = (face, lightness = 38) => `hsl(${(205 + 137.5 * face) % 360} 85% ${lightness}%)`;
const getPlotWidth = () => $("#plots").clientWidth - PLOT_LEFT;
const timeToX = (time) => PLOT_LEFT + (time - viewStart) / (viewEnd - viewStart) * getPlotWidth();
const getPointerTime = (event) => {
  const fraction = (event.clientX - $("#plots").getBoundingClientRect().left - PLOT_LEFT) / getPlotWidth();
  return viewStart + Math.min(Math.max(fraction, 0), 1) * (viewEnd - viewStart);
};

function findLowerBound(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1; else high = middle;
  }
  return low;
}

function formatTime(seconds, decimals = 2) {
  const rounded = Number(seconds.toFixed(decimals));
  if (fullRange[1] < 120) return `${rounded.toFixed(decimals)} s`;
  return `${Math.floor(rounded / 60)}:${(rounded % 60 + 100).toFixed(decimals).slice(1)}`;
}

function resetCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return context;
}

function fillTable(table, lines) {
  table.replaceChildren();
  for (const cells of lines) {
    const line = table.insertRow();
    for (const cell of cells) line.insertCell().textContent = cell;
  }
}

// Draws one time series, with a curve for each face that breaks where the face is absent.
// Each pixel column is reduced to its minimum and maximum, which bounds the path's size.
function drawBand(context, top, { name, unit, times, values, includesRow, faces, range, colour }) {
  const first = Math.max(findLowerBound(times, viewStart) - 1, 0), end = Math.min(findLowerBound(times, viewEnd) + 1, times.length);
  const scale = getPlotWidth() / (viewEnd - viewStart), curves = new Map();
  let low = Infinity, high = -Infinity, frameRank = 0;
  for (let row = first; row < end; row++) {
    frameRank += faces ? startsFrame(row) : 1;
    if (Number.isNaN(values[row]) || !includesRow(row)) continue;
    const x = (times[row] - viewStart) * scale, value = values[row], face = faces?.[row];
    if (!curves.has(face)) curves.set(face, []);
    const columns = curves.get(face), last = columns.at(-1), joined = last?.frameRank === frameRank - 1;
    if (joined && x - last.x < 0.5) {
      last.low = Math.min(last.low, value);
      last.high = Math.max(last.high, value);
      last.frameRank = frameRank;
    } else columns.push({ x, low: value, high: value, frameRank, joined });
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  [low, high] = range ?? (high - low > 0.01 ? [low, high] : [low - 0.5, low + 0.5]);
  context.textAlign = "left";
  context.fillStyle = "#1f2933";
  context.fillText(name, 0, top + BAND_HEIGHT / 2 - 2, PLOT_LEFT - 6);
  context.fillStyle = "#616e7c";
  context.fillText(unit, 0, top + BAND_HEIGHT / 2 + 13);
  context.strokeStyle = "#cbd2d9";
  context.strokeRect(PLOT_LEFT + 0.5, top + 0.5, getPlotWidth() - 1, BAND_HEIGHT);
  if (!curves.size) return;
  context.textAlign = "right";
  context.fillText(high.toFixed(1), PLOT_LEFT - 6, top + 11);
  context.fillText(low.toFixed(1), PLOT_LEFT - 6, top + BAND_HEIGHT - 1);
  const valueToY = (value) => top + BAND_HEIGHT - 3 - (value - low) / (high - low) * (BAND_HEIGHT - 6);
  context.save();
  context.beginPath();
  context.rect(PLOT_LEFT, top, getPlotWidth(), BAND_HEIGHT);
  context.clip();
  context.lineJoin = "bevel";
  for (const [face, columns] of curves) {
    context.beginPath();
    for (const column of columns) {
      if (!column.joined) context.moveTo(PLOT_LEFT + column.x - 1, valueToY(column.low));
      context.lineTo(PLOT_LEFT + column.x, valueToY(column.low));
      context.lineTo(PLOT_LEFT + column.x, valueToY(column.high));
    }
    context.strokeStyle = faces && faceIds.size > 1 ? getFaceColour(face) : colour;
    context.stroke();
  }
  context.restore();
}

function drawPlots() {
  const trackSeries = { times: track.time, includesRow: createRowFilter(Number($("#face").value)), faces: track.face };
  const bands = [
    { ...trackSeries, name: "confidence", unit: "", values: track.confidence, range: [0, 1], colour: "#2b8a3e" },
    ...data.parameters.map((name) => ({ ...trackSeries, name, unit: "px", values: track[name], colour: "#0b6fc2" })),
    ...data.pose.map((name) => ({ ...trackSeries, name, unit: "degrees", values: track[name], colour: "#b8860b" })),
    ...data.expressions.map((name) => ({ ...trackSeries, name, unit: "", values: track[name], range: [0, 1], colour: "#c2255c" })),
    ...Object.entries(stages).map(([name, values]) => (
      { name, unit: "ms", times: stageTime, values, includesRow: () => true, colour: "#9c36b5" })),
  ];
  const height = bands.length * (BAND_HEIGHT + BAND_GAP) - BAND_GAP, context = resetCanvas($("#lines"), height + AXIS_HEIGHT);
  const fillInterval = (start, end, colour) => {
    if (end < viewStart || start > viewEnd) return;
    const left = timeToX(Math.max(start, viewStart));
    context.fillStyle = colour;
    context.fillRect(left, 0, Math.max(timeToX(Math.min(end, viewEnd)) - left, 1.5), height);
  };
  for (const [start, end] of gaps) fillInterval(start, end, "#dde1e6");
  for (const time of data.cuts) fillInterval(time, time, "#d9590b");
  bands.forEach((band, index) => drawBand(context, index * (BAND_HEIGHT + BAND_GAP), band));
  const minStep = (viewEnd - viewStart) * 80 / getPlotWidth();
  const steps = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
  const step = steps.find((candidate) => candidate >= minStep) ?? 3600 * Math.ceil(minStep / 3600);
  context.textAlign = "center";
  context.fillStyle = "#616e7c";
  for (let count = Math.ceil(viewStart / step); timeToX(count * step) < PLOT_LEFT + getPlotWidth() - 20; count++) {
    context.fillRect(timeToX(count * step), height, 1, 4);
    context.fillText(formatTime(count * step, step < 1 ? 2 : 0), timeToX(count * step), height + 17);
  }
  showRow(currentRow);
}

// Returns the contour of docs/csv.md, from d through a to e, as [x, y] in image pixels.
function computeContour(row) {
  const getValue = (name) => track[name][row];
  const ox = (getValue("eye_r_x") + getValue("eye_l_x")) / 2, oy = (getValue("eye_r_y") + getValue("eye_l_y")) / 2;
  const angle = Math.atan2(getValue("eye_l_y") - oy, getValue("eye_l_x") - ox), cos = Math.cos(angle), sin = Math.sin(angle);
  const cheekV = data.cheekLine * ((getValue("mouth_y") - oy) * cos - (getValue("mouth_x") - ox) * sin);
  const aw = getValue("a_w"), av = getValue("a_v"), steps = Array.from({ length: 17 }, (_, i) => i / 16);
  const computeSide = (bw, bv, dw) => {
    const length = Math.hypot(aw + bw, av + bv), uw = (aw + bw) / length, uv = (av + bv) / length;
    const x0 = bw * uv - bv * uw, y0 = bw * uw + bv * uv, x1 = dw * uv - cheekV * uw, y1 = dw * uw + cheekV * uv;
    const isCurved = x0 * x1 >= 0 && Math.abs(x1) > Math.abs(x0);
    const cheek = steps.map((t) => {
      const x = x0 + t * (x1 - x0), y = y0 + (y1 - y0) * (isCurved ? (x * x - x0 * x0) / (x1 * x1 - x0 * x0) : t);
      return [x * uv + y * uw, y * uv - x * uw];
    });
    return [...steps.map((t) => [aw + t * (bw - aw), av + t * t * (bv - av)]), ...cheek.slice(1)];
  };
  const right = computeSide(getValue("b_w"), getValue("b_v"), getValue("d_w"));
  const left = computeSide(getValue("c_w"), getValue("c_v"), getValue("e_w"));
  const curve = [...right.reverse(), ...left.slice(1)];
  return curve.map(([w, v]) => [ox + w * cos - v * sin, oy + w * sin + v * cos]);
}

// Returns [left, top, right, bottom] around all faces of the track, in image pixels.
function computeFaceBounds() {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (let row = 0; row < rowCount; row++) {
    if (track.face[row] < 0) continue;
    const x = track.mouth_x[row], y = track.mouth_y[row], radius = 0.9 * Math.max(track.a_v[row], track.e_w[row] - track.d_w[row]);
    box.splice(0, 4, Math.min(box[0], x - radius), Math.min(box[1], y - radius), Math.max(box[2], x + radius), Math.max(box[3], y + radius));
  }
  return box;
}

function showRow(row) {
  currentRow = Math.min(Math.max(row, 0), rowCount - 1);
  while (!startsFrame(currentRow)) currentRow--;
  const time = track.time[currentRow], faces = [];
  for (let candidate = currentRow; track.frame[candidate] === track.frame[currentRow]; candidate++) {
    if (track.face[candidate] >= 0) faces.push(candidate);
  }
  $("#cursor").style.left = `${timeToX(time)}px`;
  $("#cursor").hidden = time < viewStart || time > viewEnd;

  const context = resetCanvas($("#contour"), 260), width = $("#contour").clientWidth, aspect = data.description?.pixel_aspect ?? 1;
  const scale = Math.min(width / aspect / (faceBounds[2] - faceBounds[0]), 260 / (faceBounds[3] - faceBounds[1]));
  const centreX = (faceBounds[0] + faceBounds[2]) / 2, centreY = (faceBounds[1] + faceBounds[3]) / 2;
  const toCanvas = (x, y) => [width / 2 + (x - centreX) * scale * aspect, 130 + (y - centreY) * scale];
  context.fillStyle = "#ffd73c";
  context.lineWidth = 2;
  for (const face of faces) {
    context.strokeStyle = faceIds.size > 1 ? getFaceColour(track.face[face], 65) : "#28eba0";
    context.beginPath();
    for (const point of computeContour(face)) context.lineTo(...toCanvas(...point));
    context.stroke();
    for (const name of ["eye_r", "eye_l", "mouth"]) {
      context.beginPath();
      context.arc(...toCanvas(track[`${name}_x`][face], track[`${name}_y`][face]), 3, 0, 7);
      context.fill();
    }
  }
  const selectedRow = faces.find(createRowFilter(Number($("#face").value)));
  const values = ["confidence", ...data.parameters, ...data.pose, ...data.expressions].map((name) => [name, selectedRow === undefined ? "" : track[name][selectedRow].toFixed(2)]);
  fillTable($("#values"), [["frame", track.frame[currentRow]], ["time", formatTime(time)], ["face", track.face[selectedRow] ?? "none"], ...values]);
}

function setTimeRange(start, end) {
  [viewStart, viewEnd] = [start, end];
  drawPlots();
}

const gaps = [], faceBounds = computeFaceBounds(), faceIds = new Set(track.face);
let frameCount = 0, emptyFrameCount = 0;
faceIds.delete(-1);
for (let row = 0; row < rowCount; row++) {
  frameCount += startsFrame(row);
  if (track.face[row] >= 0) continue;
  emptyFrameCount++;
  if (!(track.face[row - 1] < 0)) gaps.push([track.time[row], 0]);
  gaps.at(-1)[1] = track.time[Math.min(row + 1, rowCount - 1)];
}

const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const metadata = data.description;
document.title = $("#name").textContent = data.name;
$("#summary").textContent = [
  ...(metadata ? [data.source, `${metadata.width}x${metadata.height} at ${Number(metadata.fps.toFixed(3))} frames a second`] : []),
  formatCount(frameCount, "frame"), `${(100 * (1 - emptyFrameCount / frameCount)).toFixed(1)}% with a face`,
  formatCount(faceIds.size, "face"), formatCount(gaps.length, "gap"), formatCount(data.cuts.length, "cut"),
].join(" · ");
$("#incomplete").hidden = metadata?.complete ?? true;
$("#face").add(new Option("All faces", -1));
for (const face of [...faceIds].slice(0, 1000)) $("#face").add(new Option(`Face ${face}`, face));
for (const face of faceIds.size > 1 ? [...faceIds].slice(0, 12) : []) {
  const label = Object.assign(document.createElement("span"), { textContent: `\u25cf ${face}` });
  label.style.color = getFaceColour(face);
  $("#reset").before(label);
}
$("#face").hidden = faceIds.size < 2;

$("#timing").hidden = !Object.keys(stages).length;
fillTable($("#timing table"), [["stage", "mean ms", "median ms", "95th percentile ms"], ...Object.entries(stages).map(([name, values]) => {
  const sorted = values.slice().sort(), mean = values.reduce((total, value) => total + value, 0) / values.length;
  return [name, ...[mean, sorted[values.length >> 1], sorted[Math.floor(0.95 * values.length)]].map((ms) => ms.toFixed(3))];
})]);

$("#low-confidence").hidden = !data.thumbnails.length;
for (const { row, picture } of data.thumbnails) {
  const button = $("#low-confidence div").appendChild(document.createElement("button"));
  button.append(Object.assign(new Image(), { src: picture, alt: "" }), `frame ${track.frame[row]} · ${track.confidence[row].toFixed(2)}`);
  button.onclick = () => {
    currentRow = row;
    setTimeRange(Math.max(track.time[row] - 3, fullRange[0]), Math.min(track.time[row] + 3, fullRange[1]));
    $("#plots").scrollIntoView();
  };
}

$("#plots").onpointerdown = (event) => {
  dragStart = getPointerTime(event);
  $("#plots").setPointerCapture(event.pointerId);
};
$("#plots").onpointermove = (event) => {
  const time = getPointerTime(event), next = Math.min(findLowerBound(track.time, time), rowCount - 1);
  showRow(next > 0 && time - track.time[next - 1] < track.time[next] - time ? next - 1 : next);
  if (dragStart !== null) {
    Object.assign($("#selection").style, { left: `${timeToX(Math.min(time, dragStart))}px`, width: `${Math.abs(timeToX(time) - timeToX(dragStart))}px` });
  }
};
$("#plots").onpointerup = $("#plots").onpointercancel = (event) => {
  const selection = [dragStart, getPointerTime(event)].sort((a, b) => a - b);
  if (dragStart !== null && timeToX(selection[1]) - timeToX(selection[0]) > 4 && selection[1] - selection[0] > 0.02) setTimeRange(...selection);
  dragStart = null;
  $("#selection").style.width = 0;
};
$("#reset").onclick = $("#plots").ondblclick = () => setTimeRange(...fullRange);
$("#face").onchange = onresize = drawPlots;
onkeydown = (event) => {
  if (event.key === "ArrowLeft") showRow(currentRow - 1);
  if (event.key === "ArrowRight") showRow(findLowerBound(track.frame, track.frame[currentRow] + 1));
};
drawPlots();
