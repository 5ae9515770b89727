// The keys that identify runs, which catalog.py defines. A design is an array in the data's units.
import { setup } from "./api.js";
import { roundValue } from "./plots.js";

const { parameters, points } = setup;
const SOURCE_TITLES = { model: "Model", seed: "Model", solver: "Solver" };

export const clampValue = (value, low, high) => Math.min(Math.max(value, low), high);
export const getSource = (key) => key.slice(0, key.indexOf(":"));
export const getName = (key) => key.slice(key.indexOf(":") + 1);
export const isPrediction = (key) => ["model", "seed"].includes(getSource(key));
export const createDesignKey = (source, design) => `${source}:${parameters.map(({ name }, index) => `${name}=${design[index]}`).join(",")}`;

/** Return the key that shows the design of `point`: the model's prediction, if there is a model. */
export function createPointKey(point) {
  if (setup.supports_designs) return createDesignKey("model", point.values);
  return `${setup.has_model ? "seed" : "file"}:${point.name}`;
}

/** Return the key of the real run at `point`. A training run that is not on disk is simulated. */
export const createRealKey = (point) => (point.name === null ? createDesignKey("solver", point.values) : `file:${point.name}`);

/** Return the design of `key`, or undefined if it is not a valid key. */
export function getDesign(key) {
  const source = getSource(key);
  if (source === "file" || (source === "seed" && setup.has_model)) return points.find((point) => point.name === getName(key))?.values;
  if (!setup.supports_designs || !["model", "solver"].includes(source)) return undefined;
  const texts = new Map(getName(key).split(",").map((pair) => pair.split("=")));
  const design = parameters.map(({ name, center }) => Number(texts.get(name) ?? center));
  return design.every(Number.isFinite) ? design : undefined;
}

/** Return `key` with all of its parameters, in order; undefined if it is not a valid key. */
export function normalizeKey(key) {
  const design = key ? getDesign(key) : undefined;
  return design && (["model", "solver"].includes(getSource(key)) ? createDesignKey(getSource(key), design) : key);
}

export function createDefaultKey() {
  if (setup.supports_designs && !setup.is_ranked) return createDesignKey("model", parameters.map(({ center }) => center));
  return createPointKey(points[0]);
}

export const formatTitle = (key) => SOURCE_TITLES[getSource(key)] ?? getName(key);

/** Runs on disk may have equal parameters, or none, so without a problem they are compared by name. */
export function isSameDesign(first, second) {
  return setup.supports_designs ? String(getDesign(first)) === String(getDesign(second)) : getName(first) === getName(second);
}

/** Return the parameters of `design` in the display units; only those that differ from `other`. */
export function formatDesign(design, other = []) {
  return parameters
    .flatMap(({ name, factor, unit }, index) => (design[index] === other[index] ? [] : `${name} ${roundValue(design[index] * factor, 4)} ${unit}`.trim()))
    .join(", ");
}

/** Return the one of `candidates` that is nearest to `design`, with each range scaled to 1. */
export function findNearestPoint(design, candidates) {
  const computeDistance = (point) => Math.hypot(...parameters.map(({ low, high }, index) => (point.values[index] - design[index]) / (high - low || Infinity)));
  return candidates.reduce((nearest, point) => (computeDistance(point) < computeDistance(nearest) ? point : nearest));
}
