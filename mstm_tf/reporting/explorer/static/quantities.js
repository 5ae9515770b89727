// The cards that show each quantity, its interval, and the reference's value.
import { getElement } from "./plots.js";

function formatNumber(value, digitCount = 4) {
  if (value === null) return "–";
  const isExtreme = value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6);
  return isExtreme ? value.toExponential(digitCount - 2) : value.toLocaleString("en", { maximumSignificantDigits: digitCount });
}

function appendElement(parent, tag, text, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function formatDifference(value, referenceValue) {
  if (value === null || !referenceValue) return "";
  const options = { style: "percent", signDisplay: "exceptZero", maximumFractionDigits: 1 };
  return ` (Δ ${((value - referenceValue) / Math.abs(referenceValue)).toLocaleString("en", options)})`;
}

/** Show the scalars of `run` and of an optional `reference`, which `isTruth` for the same design. */
export function showQuantities(run, reference, isTruth) {
  getElement("quantities").replaceChildren(...run.scalars.map(({ name, unit, value, low, high, is_censored }) => {
    const card = document.createElement("div");
    card.dataset.name = name;
    const isCensored = is_censored && value !== null;
    if (isCensored) card.title = "† The gauge is at its peak in the last frame, so a longer run may change this value.";
    appendElement(card, "dt", name.replaceAll("_", " ") + (isCensored ? " †" : ""));
    appendElement(appendElement(card, "dd", `${formatNumber(value)} `, "value"), "small", value === null ? "" : unit);
    const hasInterval = low !== null && high !== null && low < high;
    if (hasInterval) appendElement(card, "dd", `${run.coverage_percent}%: ${formatNumber(low, 3)} to ${formatNumber(high, 3)}`, "note");
    const other = reference?.scalars.find((scalar) => scalar.name === name);
    if (other) {
      const isMissed = isTruth && hasInterval && other.value !== null && (other.value < low || other.value > high);
      appendElement(card, "dd", formatNumber(other.value) + formatDifference(value, other.value), "reference");
      if (isMissed) appendElement(card, "dd", "outside the interval", "reference");
    }
    return card;
  }));
}
