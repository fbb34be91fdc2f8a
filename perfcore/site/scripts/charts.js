// Draws each chart with Vega-Lite at the width that it has, and shows the value under the pointer or the arrow keys.
// Names reach a chart only as data, never as fields or expressions.

const MOST_MARKED = 60;
const TICK_WIDTH = 80;
const OPTIONS = { renderer: "svg", actions: false, defaultStyle: false, tooltip: false, expressionFunctions: { quantity } };

function pointsOf(data) {
  return data.lines.map((line, index) => line.points.map(([x, y, low, high, unpaired]) => (
    { line: index, x, y, low, high, unpaired, tick: data.ticks[x] }
  )));
}

function verticalAxis(values, unit, height) {
  const least = values.reduce((a, b) => Math.min(a, b));
  const most = values.reduce((a, b) => Math.max(a, b));
  const isLogarithmic = least > 0 && most > 8 * least;
  // The margin keeps a flat line from looking noisy.
  const margin = Math.max((most - least) / 8, Math.abs(most) / 10) || 1;
  const domain = isLogarithmic ? [least / 1.6, most * 1.6] : [least < 0 ? least - margin : Math.max(0, least - margin), most + margin];
  const scale = { type: isLogarithmic ? "log" : "linear", domain, nice: false, clamp: true };
  const axis = { labelExpr: "quantity(datum.value, unit)", tickCount: Math.floor(height / 45), domain: false, labelOverlap: true };
  if (isLogarithmic) {
    const digits = most < 100 * least ? [1, 2, 5] : [1];
    const [first, last] = domain.map((each) => Math.floor(Math.log10(each)));
    const decades = Array.from({ length: last - first + 1 }, (_, index) => first + index);
    axis.values = decades.flatMap((each) => digits.map((digit) => digit * 10 ** each)).filter((each) => domain[0] <= each && each <= domain[1]);
  }
  return { field: "y", type: "quantitative", title: null, scale, axis };
}

// The newest place, and as many earlier ones as have room for a label.
function labelledPlaces(places, width) {
  const gap = ((places.at(-1) - places[0] + 1) * TICK_WIDTH) / (width - TICK_WIDTH);
  return places.reduceRight((kept, place) => (kept[0] - place < gap ? kept : [place, ...kept]), []);
}

function specification(data, lines, width, height) {
  const places = Object.keys(data.ticks).map(Number);
  const byLine = (key) => ({
    field: "line", type: "nominal", legend: null,
    scale: { domain: [...lines.keys()], range: data.lines.map((line) => line[key]) },
  });
  const x = {
    field: "x", type: "quantitative", title: null,
    scale: { domain: [places[0] - 0.5, places.at(-1) + 0.5], nice: false, zero: false },
    axis: { values: labelledPlaces(places, width), labelExpr: "ticks[datum.value]", grid: false, labelLimit: TICK_WIDTH, labelFlush: false },
  };
  const y = verticalAxis(lines.flat().map((point) => point.y), data.unit, height);
  const color = byLine("colour");
  const layer = [{ mark: { type: "line", strokeWidth: 1.6 }, encoding: { x, y, color } }];
  // A long line is marked only here and there, which is enough to tell it by.
  const every = Math.ceil(Math.max(...lines.map((line) => line.length)) / MOST_MARKED) ** 2;
  if (every === 1) {
    layer.push({ mark: { type: "rule", opacity: 0.6 }, encoding: { x, y: { ...y, field: "low" }, y2: { field: "high" }, color } });
  }
  layer.push({
    data: { values: lines.flatMap((line) => line.filter((_, index) => index % every === 0)) },
    mark: { type: "point", filled: true, size: 28, opacity: 1, strokeWidth: 1, fillOpacity: { expr: "1 - datum.unpaired" } },
    encoding: { x, y, color, stroke: color, shape: byLine("shape") },
  });
  if (data.marked !== null) {
    layer.unshift({ data: { values: [{ x: data.marked }] }, mark: { type: "rule", color: "#d55e00", strokeDash: [3, 3] }, encoding: { x } });
  }
  return {
    width, height, layer,
    autosize: { type: "fit", contains: "padding" },
    background: "transparent",
    config: { aria: false, view: { stroke: null }, axis: { labelFontSize: 11, labelOverlap: false } },
    params: [{ name: "unit", value: data.unit }, { name: "ticks", value: data.ticks }],
    data: { values: lines.flat() },
  };
}

function pointText(point, data) {
  const hasInterval = point.low && point.low < point.high && !point.unpaired;
  const interval = hasInterval ? ` (${quantity(point.low, data.unit)} to ${quantity(point.high, data.unit)})` : "";
  return [`${point.tick}: ${quantity(point.y, data.unit)}${interval}`, data.lines[point.line].label].filter(Boolean).join(", ");
}

function nearest(points, distance) {
  return points.reduce((best, each) => (distance(each) < distance(best) ? each : best));
}

// One chart is drawn at a time, from the top, so that a page of many answers at once.
let drawing = Promise.resolve();

for (const chart of document.querySelectorAll(".chart")) {
  const data = JSON.parse(chart.dataset.chart);
  const lines = pointsOf(data);
  const picture = element("div", { ariaHidden: "true" });
  const ring = element("span", { className: "chosen", hidden: true });
  const readout = chart.parentElement.querySelector("output");
  let chosen = lines[0].at(-1);
  let view;
  chart.append(picture, ring);

  const draw = async () => {
    view?.finalize();
    ({ view } = await vegaEmbed(picture, specification(data, lines, chart.clientWidth, chart.clientHeight), OPTIONS));
    ring.hidden = true;
  };
  const pixelsOf = (point) => {
    const [left, top] = view.origin();
    return [left + view.padding().left + view.scale("x")(point.x), top + view.padding().top + view.scale("y")(point.y)];
  };
  const show = (point) => {
    chosen = point;
    readout.textContent = pointText(point, data);
    if (!view) return;
    const [left, top] = pixelsOf(point);
    Object.assign(ring.style, { left: `${left}px`, top: `${top}px` });
    ring.hidden = false;
  };
  const follow = (event) => {
    const box = chart.getBoundingClientRect();
    const distance = ([left, top]) => Math.hypot(box.left + left - event.clientX, box.top + top - event.clientY);
    if (view) show(nearest(lines.flat(), (each) => distance(pixelsOf(each))));
  };

  new ResizeObserver(() => { drawing = drawing.then(draw, draw); }).observe(chart);
  chart.tabIndex = 0;
  chart.addEventListener("pointermove", follow);
  chart.addEventListener("pointerdown", follow);
  chart.addEventListener("focus", () => show(chosen));
  chart.addEventListener("keydown", (event) => {
    const line = lines[chosen.line];
    const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const across = lines.length > 1 && { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (along) show(line[line.indexOf(chosen) + along] ?? chosen);
    if (across) show(nearest(lines.at((chosen.line + across) % lines.length), (each) => Math.abs(each.x - chosen.x)));
    if (along || across) event.preventDefault();
  });
}
