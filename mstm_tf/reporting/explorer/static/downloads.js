// Saving the page's files. The server writes all but the figure.
import { fetchResponse } from "./api.js";
import { INK, getElement } from "./plots.js";

const FIGURE_SCALE = 2;
const CAPTION_LINE_HEIGHT = 22;

/** Return the visible charts as one PNG, laid out as on the page, below the lines of `caption`. */
async function renderFigure(caption) {
  const origin = getElement("charts").getBoundingClientRect();
  const charts = [...document.querySelectorAll(".chart")].filter((chart) => chart.checkVisibility());
  const boxes = charts.map((chart) => chart.getBoundingClientRect());
  const captionHeight = CAPTION_LINE_HEIGHT * (caption.length + 0.5);
  const height = captionHeight + Math.max(...boxes.map((box) => box.bottom)) - origin.top;
  const canvas = new OffscreenCanvas(FIGURE_SCALE * origin.width, FIGURE_SCALE * height);
  const context = canvas.getContext("2d");
  context.scale(FIGURE_SCALE, FIGURE_SCALE);
  context.fillStyle = "#fff";
  context.fillRect(0, 0, origin.width, height);
  Object.assign(context, { fillStyle: INK, font: "13px system-ui, sans-serif" });
  caption.forEach((line, index) => context.fillText(line, 10, CAPTION_LINE_HEIGHT * (index + 1), origin.width - 20));
  context.translate(-origin.left, captionHeight - origin.top);
  context.textAlign = "center";
  for (const [index, chart] of charts.entries()) {
    const { left, top, width, height: chartHeight } = boxes[index];
    const image = new Image();
    image.src = await Plotly.toImage(chart, { format: "svg", width, height: chartHeight });
    await image.decode();
    context.drawImage(image, left, top);
    // On the page, a control takes the position of this chart's title.
    if (chart.dataset.title) context.fillText(chart.dataset.title, left + width / 2, top - 6);
  }
  return canvas.convertToBlob();
}

/** Save the file `name`. `parameters` go to the server, and `caption` heads a figure. */
export async function downloadFile(name, parameters, caption) {
  const blob = name === "figure.png" ? await renderFigure(caption) : await (await fetchResponse(`download/${name}`, parameters)).blob();
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}
