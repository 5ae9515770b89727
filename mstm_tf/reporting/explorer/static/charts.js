// The charts of a view, which `build_view` in views.py computes.
import { setup } from "./api.js";
import { BLUE, INK, ORANGE, SIGNED, createAxis, drawPanel, escapeText, getElement, roundValue } from "./plots.js";

const IMPACT_AXIS = setup.impact_axis;
const TRANSVERSE_AXIS = 1 - IMPACT_AXIS;
const AXIS_LABELS = setup.axis_labels.map(escapeText);
const TIME_LABEL = escapeText(setup.time_unit ? `time (${setup.time_unit})` : "time");
const ROLES = ["run", "reference", "difference"];
const COLORS = [BLUE, ORANGE];
const TIME_CHARTS = ["history-chart", "cell-chart"];

export const formatTime = (time) => `t = ${roundValue(time)} ${setup.time_unit}`.trim();
const getFieldLabel = (view) => escapeText(new Map(setup.field_labels).get(view.field));
const getTitles = (view) => [...view.titles, view.titles.join(" − ")].map(escapeText);
// Three images in a row leave no room for the field's name.
const formatImageTitle = (view, roleIndex) => getTitles(view)[roleIndex] + (view.difference ? "" : `: ${getFieldLabel(view)}`);
const getScales = (view, roleIndex) => (ROLES[roleIndex] === "difference" ? view.difference : view).scales;
const isVisible = (id) => getElement(id).checkVisibility();
const createFixedAxis = (text, overrides) => createAxis(text, { automargin: false, ticks: "outside", ticklen: 3, ...overrides });

/** Return the index of the sorted `samples` that is nearest to `target`. */
export function findNearestIndex(samples, target) {
  return samples.reduce((nearest, sample, index) => (Math.abs(sample - target) < Math.abs(samples[nearest] - target) ? index : nearest), 0);
}

/** Return the indices of the cell of `run` that holds `point`; undefined if it is outside the grid. */
function locateCell(run, point) {
  const indices = run.centers.map((centers, axis) => findNearestIndex(centers, point[axis]));
  const isInside = run.centers.every((centers, axis) => !(Math.abs(centers[indices[axis]] - point[axis]) > centers[1] - centers[0]));
  return isInside ? indices : undefined;
}

/** Return an axis range that holds all `series`, and is too wide to show round-off in `magnitude`. */
function computeRange(series, magnitude = 0) {
  let low = Infinity;
  let high = -Infinity;
  for (const values of series) {
    for (const value of values) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  const span = Math.max(high - low, setup.min_relative_span * Math.max(-low, high, magnitude)) || 2;
  return [(low + high) / 2 - 0.55 * span, (low + high) / 2 + 0.55 * span];
}

function drawChart(id, traces, layout) {
  const { clientWidth: width, clientHeight: height } = getElement(id);
  // Automatic margins would draw each chart twice. A constant uirevision keeps the user's zoom.
  const margin = { l: 68, r: 12, t: layout.title ? 30 : 6, b: 40, autoexpand: false, ...layout.margin };
  return drawPanel(id, traces, { width, height, uirevision: layout.yaxis.title.text, ...layout, margin }, { responsive: false, doubleClick: "autosize" });
}

function drawHeatmap(id, { x, y, z }, scale, layout) {
  const colorbar = { thickness: 10, outlinewidth: 0, xpad: 4, ypad: 0, exponentformat: "e", tickfont: { size: 11 } };
  return drawChart(id, [{
    type: "heatmap", x, y, z, zmin: scale.low, zmax: scale.high, colorscale: scale.is_signed ? SIGNED : "Viridis",
    colorbar, hoverinfo: "x+y+z", zhoverformat: ".4g", hoverongaps: false,
  }], { ...layout, margin: { l: 56, r: 72 } });
}

function createCursor(axis, value, color = INK) {
  const other = axis === "x" ? "y" : "x";
  return {
    type: "line", [`${axis}0`]: value, [`${axis}1`]: value, [`${other}ref`]: `${other} domain`, [`${other}0`]: 0, [`${other}1`]: 1,
    line: { color, width: 1, dash: "dot" },
  };
}

/** Return the (run, frame index) of the run, the reference and the difference, at `frame`. */
function listFrames(view, frame) {
  const [run, reference] = view.runs;
  return reference ? [[run, frame], [reference, view.reference_frames[frame]], [view.difference, frame]] : [[run, frame]];
}

function drawField(view, roleIndex, [run, frame], point) {
  const [x, y] = run.centers;
  const scale = getScales(view, roleIndex).values;
  const title = `${formatImageTitle(view, roleIndex)}, ${frame < 0 ? "no frame at this time" : escapeText(formatTime(run.times[frame]))}`;
  const marker = { type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor: point[0], yanchor: point[1], x0: -5, x1: 5, y0: -5, y1: 5 };
  const [xaxis, yaxis] = AXIS_LABELS.map((text) => createFixedAxis(text, { constrain: "domain", showgrid: false }));
  return drawHeatmap(`field-${ROLES[roleIndex]}`, { x, y, z: run.values[frame] ?? run.values[0].map((row) => row.map(() => NaN)) }, scale, {
    title, xaxis, yaxis: { ...yaxis, scaleanchor: "x" },
    shapes: [{ ...marker, line: { color: "#fff", width: 3.5 } }, { ...marker, line: { color: INK, width: 1.5 } }],
  });
}

/** Return, for each frame of `run`, the values on the line through `point` along the impact axis. */
function selectLines(run, point) {
  const cell = locateCell(run, point.with(IMPACT_AXIS, run.centers[IMPACT_AXIS][0]));
  return cell ? run.values.map((rows) => (IMPACT_AXIS ? rows.map((row) => row[cell[0]]) : rows[cell[1]])) : [];
}

function drawProfile(view, frames, point) {
  const traces = frames.map(([run, frame], index) => ({
    x: run.centers[IMPACT_AXIS], y: selectLines(run, point)[frame] ?? [],
    mode: "lines", line: { color: COLORS[index], width: 2 }, hoverinfo: "x+y",
  }));
  // The range holds every frame, so that it is constant during playback.
  const lines = view.runs.flatMap((run) => selectLines(run, point));
  const [run, frame] = frames[0];
  const position = run.centers[TRANSVERSE_AXIS].length > 1 ? ` at ${AXIS_LABELS[TRANSVERSE_AXIS][0]} = ${roundValue(point[TRANSVERSE_AXIS])}` : "";
  return drawChart("profile-chart", traces, {
    title: `Profile${position}, ${escapeText(formatTime(run.times[frame]))}`, hovermode: "x", shapes: [createCursor("x", point[IMPACT_AXIS])],
    xaxis: createFixedAxis(AXIS_LABELS[IMPACT_AXIS]),
    yaxis: createFixedAxis(getFieldLabel(view), { range: computeRange([...lines, ...traces.map((trace) => trace.y)], view.magnitude) }),
  });
}

function drawXtDiagram(view, roleIndex, [run], point, time) {
  const scale = getScales(view, roleIndex).xt;
  const color = scale.is_signed ? INK : "#fff";
  const average = run.centers[TRANSVERSE_AXIS].length > 1 ? `, mean over ${AXIS_LABELS[TRANSVERSE_AXIS][0]}` : "";
  return drawHeatmap(`xt-${ROLES[roleIndex]}`, { x: run.centers[IMPACT_AXIS], y: run.times, z: run.xt }, scale, {
    title: formatImageTitle(view, roleIndex) + average,
    shapes: [createCursor("y", time, color), createCursor("x", point[IMPACT_AXIS], color)],
    xaxis: createFixedAxis(AXIS_LABELS[IMPACT_AXIS], { showgrid: false }), yaxis: createFixedAxis(TIME_LABEL, { showgrid: false }),
  });
}

/** Draw a line for each of `histories`, with its interval. The reference's may be undefined. */
function drawHistories(id, view, histories, label, time, magnitude) {
  const traces = histories.flatMap((history, index) => {
    if (!history) return [];
    const { times: x, values, low, high } = history;
    const line = { x, y: values, name: getTitles(view)[index], mode: "lines", line: { color: COLORS[index], width: 2 - 0.4 * index }, hoverinfo: "x+y" };
    if (!low?.some(Number.isFinite)) return line;
    const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false };
    return [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor: `${COLORS[index]}26` }, line];
  });
  return drawChart(id, traces, {
    xaxis: createFixedAxis(TIME_LABEL), yaxis: createFixedAxis(label, { range: computeRange(traces.map((trace) => trace.y), magnitude) }),
    shapes: [createCursor("x", time)], hovermode: "x",
    showlegend: id === "history-chart" && histories.length > 1, legend: { x: 0, y: 1, bgcolor: "#fff0", traceorder: "normal" },
  });
}

/** Draw the charts that show one frame, from `frames` as `listFrames` returns them. */
function drawFrames(view, frames, point) {
  const fields = isVisible("field-run") ? frames.map((entry, index) => drawField(view, index, entry, point)) : [];
  return Promise.all([...fields, drawProfile(view, frames.slice(0, 2), point)]);
}

/** Draw a single frame of a new design, in the color scale of the previous `view`. */
export function drawPreview(view, preview, { frame, point }) {
  const chart = getElement(isVisible("field-run") ? "field-run" : "profile-chart");
  chart.classList.add("is-preview");
  return chart.id === "field-run"
    ? drawField(view, 0, [preview, 0], point)
    : drawProfile(view, listFrames(view, frame).slice(0, 2).with(0, [preview, 0]), point);
}

export function clearPreview() {
  document.querySelector(".is-preview")?.classList.remove("is-preview");
}

/** Show another frame of the `view` that `drawView` drew. */
export function drawTime(view, { frame, point }) {
  clearPreview();
  const time = view.runs[0].times[frame];
  const moveCursor = (id, axis) => isVisible(id) && Plotly.relayout(id, { [`shapes[0].${axis}0`]: time, [`shapes[0].${axis}1`]: time });
  return Promise.all([
    drawFrames(view, listFrames(view, frame), point),
    ...ROLES.map((role) => moveCursor(`xt-${role}`, "y")),
    ...TIME_CHARTS.map((id) => moveCursor(id, "x")),
  ]);
}

/** Draw every chart. `point` is the selected cell's position, and `history` is a history's name. */
export function drawView(view, { frame, point, history }) {
  clearPreview();
  const frames = listFrames(view, frame);
  const time = view.runs[0].times[frame];
  const histories = view.runs.map((run) => run.histories.find(({ name }) => name === history));
  const cellHistories = view.runs.map((run) => {
    const cell = locateCell(run, point);
    return cell && { times: run.times, values: run.values.map((values) => values[cell[1]][cell[0]]) };
  });
  return Promise.all([
    drawFrames(view, frames, point),
    ...frames.map((entry, index) => drawXtDiagram(view, index, entry, point, time)),
    drawHistories("history-chart", view, histories, escapeText(histories[0]?.unit ?? ""), time),
    drawHistories("cell-chart", view, cellHistories, getFieldLabel(view), time, view.magnitude),
  ]);
}

/** Make a click on each drawn chart call `select` with the `time` or the `coordinates` that it shows. */
export function listenForClicks(select) {
  for (const chart of document.querySelectorAll(".chart.js-plotly-plot")) {
    chart.removeAllListeners("plotly_click");
    chart.on("plotly_click", ({ points: [{ x, y }] }) => {
      if (TIME_CHARTS.includes(chart.id)) select({ time: x });
      else if (chart.id.startsWith("field")) select({ coordinates: [x, y] });
      else select({ coordinates: { [IMPACT_AXIS]: x }, time: chart.id.startsWith("xt") ? y : undefined });
    });
  }
}
