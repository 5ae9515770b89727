// The charts of search.html. `data` comes from `_build_page_data` in search_report.py.
// plots.js precedes this file, in the same module.
const formatLabel = (name) => escapeText(data.units[name] ? `${name} (${data.units[name]})` : name);

function populateMenu(id, labels, first, redraw) {
  labels.forEach((label) => getElement(id).add(new Option(label)));
  getElement(id).selectedIndex = Math.max(first, 0);
  getElement(id).onchange = redraw;
}

const names = [...data.quantities, ...data.parameters];
const getSelected = (id, options) => options[getElement(id).selectedIndex];

function drawTrials() {
  const xName = getSelected("x-axis", names);
  const yName = getSelected("y-axis", names);
  const createScatter = (trials, marker) => ({
    x: trials.map((trial) => trial.values[xName]), y: trials.map((trial) => trial.values[yName]),
    hovertext: trials.map((trial) => escapeText(trial.label)), hoverinfo: "text+x+y", mode: "markers", marker,
  });
  const createErrorBar = (name) => {
    const getDistances = (end) => data.previews.map((preview) => Math.abs((preview.bounds[name]?.[end] ?? NaN) - preview.surrogate[name]));
    return { arrayminus: getDistances(0), array: getDistances(1), color: INK, thickness: 1, width: 0 };
  };
  const getPoints = (source) => ({
    x: data.previews.map((preview) => preview[source]?.[xName]), y: data.previews.map((preview) => preview[source]?.[yName]),
    name: source, hoverinfo: "name+x+y",
  });
  const limits = data.limits.flatMap(([name, limit]) => [
    name === xName && { x0: limit, x1: limit, y0: 0, y1: 1, yref: "paper" },
    name === yName && { y0: limit, y1: limit, x0: 0, x1: 1, xref: "paper" },
  ]).filter(Boolean).map((where) => ({ type: "line", line: { dash: "dot", width: 1, color: INK }, ...where }));
  return drawPanel("trials", [
    createScatter(data.trials.filter((trial) => !trial.is_feasible), { color: GRAY, size: 4 }),
    createScatter(data.trials.filter((trial) => trial.is_feasible), { color: BLUE, size: 5, opacity: 0.45 }),
    createScatter(data.trials.filter((trial) => trial.is_on_front), { color: INK, size: 6 }),
    {
      ...getPoints("surrogate"), mode: "markers+text", text: data.previews.map((preview) => preview.rank),
      // The best designs lie close together, so their numbers go on different sides.
      textposition: data.previews.map((_, index) => ["top right", "bottom left", "top left", "bottom right"][index % 4]),
      marker: { color: "#fff", size: 9, line: { color: INK, width: 2 } }, error_x: createErrorBar(xName), error_y: createErrorBar(yName),
    },
    { ...getPoints("solver"), mode: "markers", marker: { color: ORANGE, size: 8, symbol: "diamond" } },
  ], {
    title: data.objectives.length > 1 ? "Evaluated designs; the front is black" : "Evaluated designs",
    xaxis: createAxis(formatLabel(xName)), yaxis: createAxis(formatLabel(yName)), shapes: limits,
  });
}

function drawMap(panel, map) {
  const name = getSelected("map-quantity", data.quantities), [[first, xs], [second, ys] = []] = map.axes;
  const values = map.values[name], fixed = Object.entries(map.fixed);
  const title = fixed.length > 2 ? "" : fixed.map(([key, value]) => `${escapeText(key)} ${roundValue(value)}`).join(", ");
  // The outer cells would otherwise extend past the ranges.
  const createMapAxis = (label, ticks) => createAxis(formatLabel(label), { showgrid: false, range: ticks && [ticks[0], ticks.at(-1)] });
  const x = values.map((_, index) => xs[Math.floor(index / (ys?.length ?? 1))]);
  const y = ys ? values.map((_, index) => ys[index % ys.length]) : values;
  const selectInfeasible = (series) => series.filter((_, index) => !map.is_feasible[index]);
  const best = data.previews.filter((preview) => data.objectives.length && preview.rank === 1).map((preview) => preview.surrogate);
  return drawPanel(panel, [
    ys ? {
      type: "heatmap", x, y, z: values, colorscale: "Viridis", hoverinfo: "x+y+z",
      colorbar: { title: { text: formatLabel(name), side: "right" }, thickness: 12, outlinewidth: 0 },
    } : { x, y, mode: "lines", line: { color: BLUE }, hoverinfo: "x+y" },
    { x: selectInfeasible(x), y: selectInfeasible(y), mode: "markers", marker: { symbol: "x-thin", size: 6, line: { color: ys ? "#fff" : INK, width: 1 } }, hoverinfo: "skip" },
    {
      x: best.map((preview) => preview[first]), y: best.map((preview) => preview[second ?? name]), mode: "markers", hoverinfo: "skip", cliponaxis: false,
      marker: { color: "#fff", size: 9, line: { color: INK, width: 2 } },
    },
  ], { title, xaxis: createMapAxis(first, xs), yaxis: createMapAxis(second ?? name, ys) });
}

const drawMaps = () => Promise.all(resizePanels("overview", data.maps.length, 1).map((panel, index) => drawMap(panel, data.maps[index])));

/** Return a field's bytes, which are decompressed once. */
function decodeLevels(field) {
  const createBlob = () => new Blob([Uint8Array.from(atob(field.levels), (letter) => letter.charCodeAt(0))]);
  field.bytes ??= new Response(createBlob().stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  return field.bytes.then((buffer) => new Uint8Array(buffer));
}

async function drawFields() {
  const design = getSelected("design", data.previews), field = getSelected("field", design.fields);
  const levels = await decodeLevels(field), frame = getElement("time").valueAsNumber;
  const [x, y] = design.cell_centers, [low, high] = field.range;
  const decodeFrame = (source) => y.map((_, row) => x.map((_, column) => {
    const offset = ((source * design.frame_times.length + frame) * y.length + row) * x.length + column;
    return low + (high - low) * levels[offset] / 255;
  }));
  const scale = { colorscale: field.is_signed ? SIGNED : "Viridis", zmin: low, zmax: high };
  const views = [{ title: "Surrogate", z: decodeFrame(0), ...scale }];
  if (design.solver) {
    const solver = decodeFrame(1), z = views[0].z.map((row, j) => row.map((value, i) => value - solver[j][i]));
    views.push({ title: "Solver", z: solver, ...scale });
    views.push({ title: "Surrogate − solver", z, colorscale: SIGNED, zmin: (low - high) / 4, zmax: (high - low) / 4 });
  }
  getElement("time-label").value = `${design.time_label}: ${roundValue(design.frame_times[frame])}`;
  const [xAxis, yAxis] = design.axis_labels.map((text) => createAxis(escapeText(text), { constrain: "domain", showgrid: false }));
  await Promise.all(resizePanels("fields", views.length).map((panel, index) => {
    const { title, ...view } = views[index];
    if (y.length === 1) {
      const line = { x, y: view.z[0], mode: "lines", line: { color: BLUE }, hoverinfo: "x+y" };
      const margin = 0.05 * (view.zmax - view.zmin);
      const range = [view.zmin - margin, view.zmax + margin];
      return drawPanel(panel, [line], { title, xaxis: { ...xAxis }, yaxis: createAxis(escapeText(field.label), { range }) });
    }
    const colorbar = { title: { text: escapeText(field.label), side: "right" }, thickness: 12, outlinewidth: 0 };
    return drawPanel(panel, [{ type: "heatmap", x, y, colorbar, hoverinfo: "x+y+z", zhoverformat: ".3g", ...view }], {
      title, xaxis: { ...xAxis }, yaxis: { ...yAxis, scaleanchor: "x" },
    });
  }));
}

function drawHistories() {
  const design = getSelected("design", data.previews), x = design.times;
  return Promise.all(resizePanels("histories", design.histories.length).map((panel, index) => {
    const name = design.histories[index], y = design.surrogate[name], floor = Math.min(...y) < 0 ? -Infinity : 0;
    const createBandEdge = (end) => ({
      x, y: design.bounds[name]?.[end]?.map((value) => Math.max(value, floor)) ?? [],
      mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false,
    });
    return drawPanel(panel, [
      createBandEdge(0), { ...createBandEdge(1), fill: "tonexty", fillcolor: `${BLUE}22` },
      { x, y, name: "surrogate", mode: "lines", line: { color: BLUE } },
      { x, y: design.solver?.[name] ?? [], name: "solver", mode: "lines", line: { color: ORANGE, width: 1.5 } },
    ], {
      title: formatLabel(name), height: 240, xaxis: createAxis(escapeText(design.time_label)), yaxis: createAxis(""),
      showlegend: index === 0, legend: { x: 0, y: 1, bgcolor: "#fff0" }, hovermode: "x",
    });
  }));
}

const drawDesign = () => Promise.all([drawFields(), drawHistories()]);

async function togglePlayback() {
  const button = getElement("play"), slider = getElement("time");
  button.textContent = button.textContent === "Play" ? "Pause" : "Play";
  while (button.textContent === "Pause") {
    slider.value = (slider.valueAsNumber + 1) % (Number(slider.max) + 1);
    await Promise.all([drawFields(), new Promise((resolve) => setTimeout(resolve, 120))]);
  }
}

const [yName, xName] = [...new Set([...data.problem_names, data.quantities[0], ...data.parameters, ...names])];
populateMenu("y-axis", names, names.indexOf(yName), drawTrials);
populateMenu("x-axis", names, names.indexOf(xName), drawTrials);
if (data.maps.length) populateMenu("map-quantity", data.quantities, data.quantities.indexOf(yName), drawMaps);
if (data.previews.length) {
  populateMenu("design", data.previews.map((preview) => `${preview.rank}: ${preview.label}`), 0, drawDesign);
  populateMenu("field", data.previews[0].fields.map((field) => field.label), 0, drawFields);
  Object.assign(getElement("time"), { max: data.previews[0].frame_times.length - 1, oninput: drawFields });
  getElement("time").value = Math.floor(data.previews[0].frame_times.length / 2);
  getElement("play").onclick = togglePlayback;
}
await Promise.all([drawMaps(), drawTrials(), data.previews.length && drawDesign()]);
document.body.dataset.ready = "true";
