// The page's state, which its URL holds.
import { createUrl, setup } from "./api.js";
import { createDefaultKey, isPrediction, normalizeKey } from "./keys.js";

const URL_DELAY_MS = 200;
const query = new URLSearchParams(location.search);
const parameterNames = setup.parameters.map(({ name }) => name);
let urlTimer;

const readChoice = (name, choices, fallback) => (choices.includes(query.get(name)) ? query.get(name) : fallback);
const readNumber = (name) => (Number.isFinite(parseFloat(query.get(name))) ? parseFloat(query.get(name)) : undefined);

function readRunKey() {
  const key = normalizeKey(query.get("run"));
  return key && isPrediction(key) === setup.has_model ? key : createDefaultKey();
}

/** `frame`, `history` and the cell's position `x`, `y` get their defaults from the first view. */
export const state = {
  run: readRunKey(),
  reference: normalizeKey(query.get("reference")),
  field: readChoice("field", setup.field_labels.map(([name]) => name), setup.default_field),
  frame: readNumber("frame"),
  history: query.get("history"),
  x: readNumber("x"),
  y: readNumber("y"),
  map_x: readChoice("map_x", parameterNames, parameterNames[0]),
  map_y: readChoice("map_y", parameterNames, parameterNames[1]),
};

/** Write the state to the URL once it stops changing. Browsers limit the rate of such changes. */
export function saveState() {
  clearTimeout(urlTimer);
  urlTimer = setTimeout(() => history.replaceState(null, "", createUrl("", state)), URL_DELAY_MS);
}
