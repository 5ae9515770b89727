// Connects the controls, the server and the charts. Every change goes through `update`.
import { coalesceCalls, fetchData, setup } from "./api.js";
import { clearPreview, drawPreview, drawTime, drawView, findNearestIndex, formatTime, listenForClicks } from "./charts.js";
import { createComparisonControls, formatReferenceTitle, getFinishedReference, showComparison, simulateReference } from "./comparison.js";
import { downloadFile } from "./downloads.js";
import { clampValue, formatDesign, formatTitle, getDesign, isPrediction, isSameDesign } from "./keys.js";
import { createParameterControls, drawMap, showDesign, showNovelty } from "./parameters.js";
import { getElement, roundValue } from "./plots.js";
import { showQuantities } from "./quantities.js";
import { saveState, state } from "./state.js";

const FRAME_INTERVAL_MS = 90;
/** A rollout cannot be interrupted, so a whole run is requested only once the slider rests. */
const SETTLE_DELAY_MS = 150;
const SHORTCUT_BUTTONS = { " ": "play", p: "pin", n: "nearest", c: "check", Escape: "clear" };
const SHORTCUT_STEPS = { ",": -1, ".": 1 };

const main = document.querySelector("main");
/** The latest view that was drawn, with the request that it answers. */
let view;
let settleTimer;
/** Identifies the running playback loop; undefined while paused. */
let playback;

const getViewRequest = () => ({ run: state.run, reference: getFinishedReference(), field: state.field });
const isCurrent = (request) => Object.entries(getViewRequest()).every(([name, value]) => request[name] === value);
const getSelection = () => ({ frame: state.frame, point: [state.x, state.y], history: state.history });

function showError(error) {
  Object.assign(getElement("error"), { hidden: !error, textContent: error?.message ?? "" });
}

function update(changes) {
  const changedNames = Object.keys(changes).filter((name) => changes[name] !== state[name]);
  const hasChanged = (...names) => names.some((name) => changedNames.includes(name));
  Object.assign(state, changes);
  saveState();
  if (hasChanged("reference")) startComparison();
  if ("run" in changes || hasChanged("reference")) {
    showDesign(state);
    showComparison();
  }
  if (hasChanged("run", "reference", "field")) {
    showError();
    clearTimeout(settleTimer);
    main.ariaBusy = "true";
    if (hasChanged("run") && isPrediction(state.run) && view?.field === state.field && !playback) requestPreview();
    else requestView();
  }
  if (hasChanged("map_x", "map_y")) drawMap(state, update);
  if (view && hasChanged("x", "y", "history")) requestCharts();
  else if (view && hasChanged("frame")) requestFrame();
}

function startComparison() {
  const key = state.reference;
  simulateReference().then((isFinished) => {
    if (!isFinished) return;
    main.ariaBusy = "true";
    showComparison();
    requestView();
  }, (error) => {
    if (key === state.reference) update({ reference: undefined });
    showError(error);
  });
}

// Previews are sequential, and a view is drawn only if it is current. A preview is dropped if a
// view has been drawn since it was requested. An older answer therefore never replaces a newer one.
const requestPreview = coalesceCalls(async () => {
  const { run, field, frame } = state;
  const previousView = view;
  try {
    const preview = await fetchData("api/preview", { run, field, frame });
    if (view !== previousView || field !== view.field || frame !== state.frame) return;
    getElement("time-label").value = formatTime(preview.times[0]);
    await drawPreview(view, preview, getSelection());
    performance.mark("picture", { detail: run });
  } finally {
    if (run === state.run) settleTimer = setTimeout(requestView, SETTLE_DELAY_MS);
  }
}, clearPreview); // The request for the view then reports the error.

const requestView = coalesceCalls(async () => {
  const request = getViewRequest();
  const data = await fetchData("api/view", request).catch((error) => {
    if (isCurrent(request)) throw error;
  });
  if (!isCurrent(request)) return;
  const titles = [formatTitle(request.run), ...(request.reference ? [formatReferenceTitle(request.reference)] : [])];
  view = { ...data, ...request, titles };
  showView();
  await Promise.all([drawCharts(), drawMap(state, update)]);
  main.ariaBusy = String(!isCurrent(request));
  performance.mark("view", { detail: request.run });
}, showError);

/** Fit the state and the controls to a new view, whose grid and histories may have changed. */
function showView() {
  const [run, reference] = view.runs;
  const lastFrame = run.times.length - 1;
  state.frame = Math.round(clampValue(state.frame ?? lastFrame / 2, 0, lastFrame));
  [state.x, state.y] = [state.x, state.y].map((value, axis) => {
    const centers = run.centers[axis];
    return roundValue(clampValue(value ?? centers[Math.floor(centers.length / 2)], centers[0], centers.at(-1)), 6);
  });
  const names = run.histories.map(({ name }) => name);
  if (!names.includes(state.history)) state.history = run.default_history;
  saveState();
  getElement("history").replaceChildren(...names.map((name) => new Option(name.replaceAll("_", " "), name)));
  getElement("time").max = lastFrame;
  document.body.classList.toggle("is-1d", run.centers[1].length === 1);
  document.body.classList.toggle("is-comparing", Boolean(reference));
  showQuantities(run, reference, reference && !isPrediction(view.reference) && isSameDesign(view.run, view.reference));
  showNovelty(view.novelty);
}

function showTime() {
  const label = formatTime(view.runs[0].times[state.frame]);
  Object.assign(getElement("time"), { value: state.frame, ariaValueText: label });
  getElement("time-label").value = label;
}

async function drawCharts() {
  showTime();
  getElement("history").value = state.history;
  getElement("history-chart").dataset.title = state.history ?? "";
  const point = [state.x, state.y].map((value) => roundValue(value, 4));
  point.forEach((value, axis) => { getElement(`cell-${axis}`).value = value; });
  getElement("cell-chart").dataset.title = `Cell at ${point.slice(0, view.runs[0].centers[1].length > 1 ? 2 : 1).join(", ")}`;
  await drawView(view, getSelection());
  listenForClicks(selectPosition);
}

const waitForPaint = () => new Promise(requestAnimationFrame);
const requestCharts = coalesceCalls(() => drawCharts().then(waitForPaint), showError);
const requestFrame = coalesceCalls(async () => {
  showTime();
  await drawTime(view, getSelection());
  await waitForPaint();
}, showError);

function selectPosition({ time, coordinates = {} }) {
  const [x, y] = [state.x, state.y].map((value, axis) => {
    const centers = view.runs[0].centers[axis];
    return axis in coordinates ? roundValue(centers[findNearestIndex(centers, coordinates[axis])], 6) : value;
  });
  update({ x, y, frame: time === undefined ? state.frame : findNearestIndex(view.runs[0].times, time) });
}

function stepFrame(step) {
  const frameCount = view?.runs[0].times.length;
  if (frameCount) update({ frame: (state.frame + step + frameCount) % frameCount });
}

function togglePlayback() {
  playback = playback ? clearInterval(playback) : setInterval(() => stepFrame(1), FRAME_INTERVAL_MS);
  getElement("play").textContent = playback ? "Pause" : "Play";
}

function handleShortcut(event) {
  // These controls and the open menu use the keys themselves.
  const isTyping = event.target.matches("select, input[type=number]") || (event.key === " " && event.target.matches("button"));
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || getElement("downloads").matches(":popover-open")) return;
  const button = getElement(SHORTCUT_BUTTONS[event.key]);
  if (button?.checkVisibility()) button.click();
  else if (event.key in SHORTCUT_STEPS) stepFrame(SHORTCUT_STEPS[event.key]);
  else return;
  event.preventDefault();
}

function handleDownload({ currentTarget }) {
  getElement("downloads").hidePopover();
  const keys = [view?.run, view?.reference].filter(Boolean);
  const caption = keys.map((key, index) => `${view.titles[index]}: ${formatDesign(getDesign(key))}`);
  const fieldLabel = getElement("field").selectedOptions[0].text;
  downloadFile(currentTarget.value, state, [`${document.querySelector("h1").textContent}, ${fieldLabel}`, ...caption]).catch(showError);
}

setup.field_labels.forEach(([name, label]) => getElement("field").add(new Option(label, name, false, name === state.field)));
getElement("field").onchange = ({ target }) => update({ field: target.value });
getElement("history").onchange = ({ target }) => update({ history: target.value });
getElement("time").oninput = ({ target }) => update({ frame: target.valueAsNumber });
getElement("play").onclick = togglePlayback;
setup.axis_labels.forEach((label, axis) => {
  const input = getElement(`cell-${axis}`);
  input.previousElementSibling.textContent = label;
  input.onchange = () => view && input.value && selectPosition({ coordinates: { [axis]: input.valueAsNumber } });
});
for (const button of getElement("downloads").children) button.onclick = handleDownload;
addEventListener("keydown", handleShortcut);
new ResizeObserver(() => view && requestCharts()).observe(getElement("charts"));

createParameterControls(state, update);
createComparisonControls(update);
main.ariaBusy = "true";
startComparison();
showDesign(state);
showComparison();
requestView();
