// Shares above and volume below, on one axis of time.

import { LABELS, byId, element, sum } from "./dom.js";

const MARKS = { alert: "triangle-up", drift: "diamond", version: "circle" };

// It is large, so the rest of the page does not wait for it.
const library = new Promise((loaded) => {
  const load = () => {
    const onerror = () => setTimeout(load, 2000);
    document.head.append(element("script", { src: "static/plotly.min.js", onload: loaded, onerror }));
  };
  load();
});

/** Plotly reads neither CSS variables nor `light-dark()`. */
function colour(name) {
  const probe = document.body.appendChild(element("i", { style: `color: var(--${name})` }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

/** Plotly reads some tags in its labels, and a watch's name must stay text. */
const asText = (text) =>
  text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`).replace(/(.{40}\S*) /g, "$1<br>");

export async function drawChart(history, series) {
  await library;
  const step = 1000 * history.step;
  const x = series.negative.map((_, index) => new Date(Date.parse(history.start) + index * step));
  const labelled = x.map((_, index) => sum(LABELS.map((label) => series[label][index])));
  const bars = { type: "bar", x, offset: 0.04 * step, width: 0.92 * step };
  const shares = LABELS.map((label) => ({
    ...bars,
    y: series[label].map((posts, index) => (labelled[index] ? posts / labelled[index] : null)),
    customdata: series[label],
    marker: { color: colour(label) },
    hovertemplate: `%{y:.0%} ${label} (%{customdata:,})<extra></extra>`,
  }));
  const volume = {
    ...bars,
    y: labelled.map((posts, index) => posts + series.unlabelled[index]),
    yaxis: "y2",
    marker: { color: colour("muted"), opacity: 0.55 },
    hovertemplate: "%{y:,} posts<extra></extra>",
  };
  const marks = history.marks.filter((mark) => !series.watch || !mark.watch || mark.watch === series.watch);
  const pins = {
    type: "scatter",
    mode: "markers",
    x: marks.map((mark) => new Date(mark.time)),
    y: marks.map(() => 1.07),
    hovertext: marks.map((mark) => asText(mark.text)),
    hoverinfo: "text",
    cliponaxis: false,
    marker: { symbol: marks.map((mark) => MARKS[mark.kind]), size: 9, color: colour("text") },
  };
  const axis = { fixedrange: true, zeroline: false, gridcolor: colour("line"), automargin: true };
  const layout = {
    barmode: "stack",
    showlegend: false,
    margin: { l: 40, r: 4, t: 4, b: 24 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("muted") },
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("panel"), bordercolor: colour("line"), font: { color: colour("text") } },
    xaxis: {
      ...axis,
      type: "date",
      anchor: "y2",
      showgrid: false,
      range: [new Date(history.start), new Date(history.end)],
      tickformat: history.step > 3600 ? "%-d %b" : "%H:%M",
      hoverformat: "%-d %b %Y, %H:%M:%S",
    },
    yaxis: { ...axis, domain: [0.27, 1], range: [0, 1.13], tickvals: [0, 0.5, 1], tickformat: ".0%" },
    yaxis2: { ...axis, domain: [0, 0.19], rangemode: "tozero", tickvals: [0, Math.max(1, ...volume.y)], tickformat: ".3~s" },
    shapes: marks.map(({ time }) => ({
      type: "line",
      x0: new Date(time),
      x1: new Date(time),
      y0: 0,
      y1: 1.03,
      line: { color: colour("text"), width: 1, dash: "dot" },
    })),
  };
  const settings = { displayModeBar: false, responsive: true };
  await Plotly.react(byId("chart"), [...shares, volume, pins], layout, settings);
}
