// Shows a chart's values: that of the point nearest the pointer, or the one chosen with the arrow keys.
// Each line's points are the corners of its path, and `data-values` has their texts by the line's colour.
for (const chart of document.querySelectorAll(".chart")) {
  const svg = chart.querySelector("svg");
  const readout = chart.parentElement.querySelector("output");
  const texts = JSON.parse(chart.dataset.values);
  const ring = document.createElementNS(svg.namespaceURI, "circle");
  ring.setAttribute("class", "chosen");
  ring.setAttribute("r", 6);
  const lines = [...svg.querySelectorAll(".mark-line path")].map((path) =>
    [...path.getAttribute("d").matchAll(/[ML]([^,]+),([^LZ]+)/g)].map(([, x, y], index) => (
      { path, x: Number(x), y: Number(y), index, text: texts[path.getAttribute("stroke")][index] }
    )));
  let chosen = lines[0].at(-1);

  const show = (point) => {
    chosen = point;
    ring.setAttribute("cx", point.x);
    ring.setAttribute("cy", point.y);
    point.path.after(ring);
    const entry = chart.parentElement.querySelector(`.legend [style*="${point.path.getAttribute("stroke")}"]`);
    readout.textContent = entry ? `${point.text}, ${entry.nextSibling.data.trim()}` : point.text;
  };
  const nearest = (points, distance) => points.reduce((best, each) => (distance(each) < distance(best) ? each : best));
  const point = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(chosen.path.getScreenCTM().inverse());
    show(nearest(lines.flat(), (each) => Math.hypot(each.x - at.x, each.y - at.y)));
  };

  chart.tabIndex = 0;
  readout.textContent = "For values, point at the chart, or focus it and use the arrow keys.";
  chart.addEventListener("pointermove", point);
  chart.addEventListener("pointerdown", point);
  chart.addEventListener("focus", () => show(chosen));
  chart.addEventListener("keydown", (event) => {
    const place = lines.findIndex((line) => line.includes(chosen));
    const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const across = lines.length > 1 && { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (along) show(lines[place][chosen.index + along] ?? chosen);
    if (across) show(nearest(lines.at((place + across) % lines.length), (each) => Math.abs(each.x - chosen.x)));
    if (along || across) event.preventDefault();
  });
}
