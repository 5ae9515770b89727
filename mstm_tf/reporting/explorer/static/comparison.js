// The reference run: its buttons, its label, and its simulation if it needs one.
import { fetchData, setup } from "./api.js";
import { createDesignKey, createPointKey, createRealKey, findNearestPoint, formatDesign, formatTitle, getDesign, getName, getSource, isPrediction, isSameDesign } from "./keys.js";
import { getElement } from "./plots.js";
import { state } from "./state.js";

const POLL_INTERVAL_MS = 250;
/** The key of the reference while the solver works on it. */
let pendingKey;

export const getFinishedReference = () => (state.reference === pendingKey ? undefined : state.reference);
export const formatReferenceTitle = (key) => (isPrediction(key) ? "Pinned" : formatTitle(key));

export function createComparisonControls(update) {
  // A run on disk is preferred to a training design, which has to be simulated.
  const namedPoints = setup.points.filter((point) => point.name !== null);
  const realPoints = namedPoints.length ? namedPoints : setup.points;
  getElement("pin").onclick = () => update({ reference: state.run });
  getElement("nearest").hidden = setup.has_model ? !realPoints.length : realPoints.length < 2 || !setup.parameters.length;
  getElement("nearest").onclick = () => {
    const ownPoint = setup.supports_designs ? undefined : realPoints.find((point) => point.name === getName(state.run));
    const candidates = setup.has_model && ownPoint ? [ownPoint] : realPoints.filter((point) => point !== ownPoint);
    update({ reference: createRealKey(findNearestPoint(getDesign(state.run), candidates)) });
  };
  getElement("check").hidden = !setup.supports_designs;
  getElement("check").onclick = () => update({ reference: createDesignKey("solver", getDesign(state.run)) });
  getElement("match").onclick = () => update({ run: createPointKey({ name: getName(state.reference), values: getDesign(state.reference) }) });
  getElement("clear").onclick = () => update({ reference: undefined });
}

export function showComparison() {
  const { run, reference } = state;
  getElement("comparison").hidden = !reference;
  if (!reference) return;
  const isPending = reference === pendingKey;
  const details = isSameDesign(run, reference) ? "the same design" : formatDesign(getDesign(reference), getDesign(run));
  const label = getElement("reference-label");
  label.textContent = (isPending ? "Simulating" : formatReferenceTitle(reference)) + (details && `: ${details}`);
  label.title = label.textContent;
  getElement("progress").hidden = !isPending;
  getElement("match").hidden = isSameDesign(run, reference);
  getElement("clear").textContent = isPending ? "Cancel" : "Clear";
}

/** Cancel the previous reference's simulation, and run this one's. Resolves to whether one finished. */
export async function simulateReference() {
  const key = state.reference;
  const previousKey = pendingKey;
  pendingKey = key && getSource(key) === "solver" ? key : undefined;
  getElement("progress").removeAttribute("value");
  if (previousKey) await fetchData("api/check", { run: previousKey }, "DELETE");
  while (key && key === pendingKey) {
    const { progress } = await fetchData("api/check", { run: key }, "POST");
    if (key !== pendingKey) break;
    if (progress === null) {
      pendingKey = undefined;
      return true;
    }
    // The bar is indeterminate while the solver is compiled.
    if (progress) getElement("progress").value = progress;
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  }
  return false;
}
