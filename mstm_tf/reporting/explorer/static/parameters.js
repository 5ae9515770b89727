// The sidebar: a slider and a typed value for each parameter, and the map of the real runs.
import { setup } from "./api.js";
import { clampValue, createDesignKey, createPointKey, findNearestPoint, formatDesign, getDesign, getName } from "./keys.js";
import { BLUE, GRAY, INK, ORANGE, createAxis, drawPanel, escapeText, getElement, roundValue } from "./plots.js";

const { parameters, points } = setup;
const MAX_TALL_SLIDER_COUNT = 6;
const DIGIT_COUNT = 4;
const FAR_NOVELTY = 1.5;
const ARROW_DIRECTIONS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
const rows = [];

const formatLabel = ({ name, unit }) => (unit ? `${name} (${unit})` : name);
const formatTicks = ({ low, high }, values) => values.map((value) => `M${(value - low) / (high - low || Infinity)} 0v1`).join("");

/** Create the controls. They call `update` with the changes to `state`. */
export function createParameterControls(state, update) {
  getElement("parameters").classList.toggle("is-compact", parameters.length > MAX_TALL_SLIDER_COUNT);
  parameters.forEach((parameter, index) => rows.push(createRow(parameter, index, state, update)));

  const namedPoints = points.filter((point) => point.name !== null);
  const menu = getElement("run");
  menu.add(Object.assign(new Option("none at this design", ""), { disabled: true, hidden: true }));
  namedPoints.forEach((point, index) => menu.add(new Option(setup.is_ranked ? `${index + 1}. ${point.name}` : point.name, point.name)));
  menu.onchange = () => update({ run: createPointKey(namedPoints.find((point) => point.name === menu.value)) });
  getElement("run-row").hidden = !namedPoints.length;

  for (const axis of ["x", "y"]) {
    const select = getElement(`map-${axis}`);
    parameters.forEach(({ name }) => select.add(new Option(name, name)));
    select.onchange = () => update({ [`map_${axis}`]: select.value });
  }
  getElement("map-section").hidden = parameters.length < 2 || !points.length;
  const hasOtherRuns = points.some((point) => !point.is_training);
  getElement("map-note").textContent = setup.has_model
    ? `Dark dots are training runs${hasOtherRuns ? ", and pale dots are other runs" : ""}. Click one to go to its design.`
    : "Click a run to show it.";
}

function createRow(parameter, index, state, update) {
  const { low, high, step, factor } = parameter;
  const row = document.createElement("div");
  row.className = "parameter";
  row.innerHTML = `<label for="value-${index}"></label><input id="value-${index}" type="number" step="any" required>
    <div><input id="slider-${index}" type="range"><svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true"><path/><path/></svg></div>`;
  getElement("parameters").append(row);
  const [label, input, slider, ticks, referenceTick] = row.querySelectorAll("label, input, path");
  label.textContent = formatLabel(parameter);
  slider.ariaLabel = formatLabel(parameter);
  ticks.setAttribute("d", formatTicks(parameter, points.filter((point) => point.is_training || !setup.supports_designs).map((point) => point.values[index])));
  input.disabled = low === high;
  slider.disabled = low === high;

  // The bounds are rounded as the shown values are, and `createKey` clamps to the exact ones.
  const bounds = [low, high].map((bound) => roundValue(bound * factor, DIGIT_COUNT));
  Object.assign(input, { min: bounds[0], max: bounds[1] });
  label.title = `${formatLabel(parameter)}: ${bounds.join(" to ")}`;
  const roundToStep = (round, value) => roundValue(round(roundValue(value / step, 9)) * step, 12);
  Object.assign(slider, setup.supports_designs
    ? { min: roundToStep(Math.ceil, low), max: roundToStep(Math.floor, high), step }
    : { min: low, max: high, step: "any" });

  const createKey = (value, candidates = points) => {
    const design = getDesign(state.run).with(index, value).map((entry, axis) => clampValue(entry, parameters[axis].low, parameters[axis].high));
    if (setup.supports_designs) return createDesignKey("model", design);
    // Without a problem to build designs from, the slider selects a run with the nearest value.
    const computeGap = (point) => Math.abs(point.values[index] - value);
    const smallestGap = candidates.reduce((gap, point) => Math.min(gap, computeGap(point)), Infinity);
    return createPointKey(findNearestPoint(design, candidates.filter((point) => computeGap(point) === smallestGap)));
  };
  slider.oninput = () => update({ run: createKey(slider.valueAsNumber) });
  input.onchange = () => input.reportValidity() && update({ run: createKey(roundValue(input.valueAsNumber / factor, 12)) });
  slider.onkeydown = (event) => {
    if (setup.supports_designs || !(event.key in ARROW_DIRECTIONS)) return;
    event.preventDefault();
    const value = getDesign(state.run)[index];
    const candidates = points.filter((point) => Math.sign(point.values[index] - value) === ARROW_DIRECTIONS[event.key]);
    if (candidates.length) update({ run: createKey(value, candidates) });
  };
  return { input, slider, referenceTick };
}

/** Set the controls to the designs of `state`. */
export function showDesign(state) {
  const design = getDesign(state.run);
  const reference = state.reference && getDesign(state.reference);
  rows.forEach(({ input, slider, referenceTick }, index) => {
    const parameter = parameters[index];
    // A typed value keeps all of its digits.
    if (input.valueAsNumber !== roundValue(design[index] * parameter.factor, 12)) input.value = roundValue(design[index] * parameter.factor, DIGIT_COUNT);
    slider.value = design[index];
    slider.ariaValueText = `${input.value} ${parameter.unit}`;
    referenceTick.setAttribute("d", formatTicks(parameter, reference ? [reference[index]] : []));
  });
  const isSelected = (point) => (setup.supports_designs ? String(point.values) === String(design) : point.name === getName(state.run));
  getElement("run").value = points.find(isSelected)?.name ?? "";
}

/** Say how far the design is from the training runs, in units of their own spacing. */
export function showNovelty(novelty) {
  const element = getElement("novelty");
  element.hidden = novelty === null;
  if (element.hidden) return;
  const isFar = novelty > FAR_NOVELTY;
  element.classList.toggle("warning", isFar);
  element.textContent = `${isFar ? "Far from" : "Near"} the training runs: ${novelty.toFixed(1)} × their spacing.`
    + (isFar ? " The intervals may not hold here." : "");
}

export async function drawMap(state, update) {
  if (getElement("map-section").hidden) return;
  getElement("map-x").value = state.map_x;
  getElement("map-y").value = state.map_y;
  const axes = [state.map_x, state.map_y].map((name) => parameters.findIndex((parameter) => parameter.name === name));
  const createMarkers = (designs, marker, overrides) => {
    const [x, y] = axes.map((index) => designs.map((design) => design[index] * parameters[index].factor));
    return { x, y, marker, mode: "markers", hoverinfo: "skip", cliponaxis: false, ...overrides };
  };
  const [xaxis, yaxis] = axes.map((index) => {
    const { low, high, factor } = parameters[index];
    const padding = 0.05 * (high - low) || 1;
    return createAxis(escapeText(formatLabel(parameters[index])), { range: [(low - padding) * factor, (high + padding) * factor], fixedrange: true });
  });
  const color = points.map((point) => (point.is_training || !setup.has_model ? INK : GRAY));
  const hovertext = points.map((point) => escapeText(point.name ?? formatDesign(point.values).split(", ", 4).join("\n")).replaceAll("\n", "<br>"));
  const map = await drawPanel("map", [
    createMarkers(points.map((point) => point.values), { color, size: 5, opacity: 0.6 }, { hoverinfo: "text", hovertext }),
    createMarkers(state.reference ? [getDesign(state.reference)] : [], { color: ORANGE, size: 10, symbol: "diamond" }),
    createMarkers([getDesign(state.run)], { color: BLUE, size: 15, symbol: "circle-open", line: { width: 3 } }),
  ], { xaxis, yaxis, height: 220, margin: { l: 10, r: 6, t: 8, b: 10 }, paper_bgcolor: "#0000" });
  map.removeAllListeners("plotly_click");
  map.on("plotly_click", (event) => update({ run: createPointKey(points[event.points[0].pointIndex]) }));
}
