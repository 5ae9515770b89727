// The colors and Plotly helpers of every interactive page. The colors match style.css and figures.py.
export const BLUE = "#1f6fb2";
export const ORANGE = "#c2571a";
export const GREEN = "#2c8a4b";
export const GRAY = "#c3c9d4";
export const INK = "#1c2330";
export const SIGNED = [[0, "#2166ac"], [0.5, "#fff"], [1, "#b2182b"]];

export const getElement = (id) => document.getElementById(id);

// Plotly reads tags in labels, so users' names are escaped.
export const escapeText = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
export const roundValue = (value, digitCount = 3) => Number(value.toPrecision(digitCount));
export const createAxis = (text, overrides) => ({
  title: { text, standoff: 6, font: { size: 12.5 } }, zeroline: false, automargin: true, exponentformat: "e", ...overrides,
});

/** Draw or update a Plotly chart in `panel`, an element or its id. `layout.title` is a string. */
export function drawPanel(panel, traces, layout, config) {
  const common = {
    height: 330, margin: { l: 10, r: 10, t: 34, b: 10 }, showlegend: false,
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
  };
  const title = { text: layout.title ?? "", font: { size: 13 } };
  return Plotly.react(panel, traces, { ...common, ...layout, title }, { responsive: true, displayModeBar: false, ...config });
}

/** Resize the element `id` to `count` panels after its first `fixedCount`, and return those. */
export function resizePanels(id, count, fixedCount = 0) {
  const container = getElement(id);
  while (container.children.length > fixedCount + count) {
    Plotly.purge(container.lastChild);
    container.lastChild.remove();
  }
  while (container.children.length < fixedCount + count) container.append(document.createElement("div"));
  return [...container.children].slice(fixedCount);
}
