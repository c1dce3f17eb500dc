// The report's charts. Plotly parses some tags and entities in a label, so every label is escaped.
const charts = (() => {
  const COLOURS = [
    "#4477aa", "#ee6677", "#228833", "#d9a521", "#aa3377", "#33aacc",
    "#ee7733", "#7755cc", "#009988", "#8c564b", "#99aa33", "#dd88bb",
  ];
  const FONT = { family: "system-ui, sans-serif", size: 12, color: "#1b2027" };
  const CONFIG = { responsive: true, displaylogo: false, showTips: false, modeBarButtons: [["toImage"]] };
  const MAX_LABEL_LENGTH = 40;

  const getClusterColour = (cluster) => COLOURS[cluster - 1] ?? "#98a0aa";
  const escapeMarkup = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const truncateLabel = (text) => (text.length > MAX_LABEL_LENGTH ? `${text.slice(0, MAX_LABEL_LENGTH - 1)}…` : text);
  const getRadius = (node, nodes) => 3 + 17 * Math.sqrt(node.papers / nodes[0].papers);

  // Return the annotations of as many `nodes` as fit at the current zoom, most frequent first.
  function layOutLabels(container, nodes) {
    const [[left, right], [bottom, top]] = [container.layout.xaxis.range, container.layout.yaxis.range];
    const context = document.createElement("canvas").getContext("2d");
    const [occupied, labels] = [[], []];
    for (const node of nodes) {
      const [text, size] = [truncateLabel(node.name), 10 + getRadius(node, nodes) / 3];
      context.font = `${size}px ${FONT.family}`;
      const [width, height] = [context.measureText(text).width + 6, size + 3];
      const x = ((node.x - left) / (right - left)) * container.clientWidth;
      const y = ((node.y - bottom) / (top - bottom)) * container.clientHeight;
      if (x < 0 || x > container.clientWidth || y < 0 || y > container.clientHeight) continue;
      const clampedX = Math.min(Math.max(x, width / 2), container.clientWidth - width / 2);
      const isFree = (shift) =>
        occupied.every((box) => Math.abs(box.x - clampedX) > (box.width + width) / 2 || Math.abs(box.y - y - shift) > (box.height + height) / 2);
      const yshift = [0, 0.8 * height, -0.8 * height].find(isFree);
      if (yshift === undefined) continue;
      occupied.push({ x: clampedX, y: y + yshift, width, height });
      labels.push({ x: node.x, y: node.y, xshift: clampedX - x, yshift, text: escapeMarkup(text), font: { size }, showarrow: false });
    }
    return labels;
  }

  // Draw the topic network in `container`; a click calls `onSelect` with a topic index.
  // Each node has `topic`, `name`, `papers`, `x`, `y` and `cluster`; a link is a pair of nodes.
  async function drawNetwork(container, nodes, links, onSelect) {
    const getCoordinates = (axis) => links.flatMap(([a, b]) => [a[axis], b[axis], null]);
    const lines = { x: getCoordinates("x"), y: getCoordinates("y"), mode: "lines", line: { width: 0.6, color: "#dde2e8" }, hoverinfo: "skip" };
    const markers = {
      x: nodes.map((node) => node.x),
      y: nodes.map((node) => node.y),
      mode: "markers",
      marker: { size: nodes.map((node) => 2 * getRadius(node, nodes)), color: nodes.map((node) => getClusterColour(node.cluster)), opacity: 0.55 },
      hovertext: nodes.map((node) => `${escapeMarkup(node.name)}: ${node.papers}`),
      hoverinfo: "text",
    };
    const createAxis = () => ({ visible: false });
    const layout = { font: FONT, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, hovermode: "closest", xaxis: createAxis(), yaxis: createAxis() };
    await Plotly.newPlot(container, [lines, markers], layout, CONFIG);
    const updateLabels = () => Plotly.relayout(container, { annotations: layOutLabels(container, nodes) });
    container.on("plotly_relayout", (changes) => "annotations" in changes || updateLabels());
    container.on("plotly_click", ({ points }) => onSelect(nodes[points[0].pointIndex].topic));
    await updateLabels();
  }

  // Draw each row's share of papers by period; a click calls `onSelect` with a topic index.
  // Each row has `topic`, `name`, and `counts`, which has one entry per period.
  async function drawHeatMap(container, periods, rows, onSelect) {
    const shares = rows.map((row) => row.counts.map((count, index) => (100 * count) / periods[index].papers));
    const cells = {
      type: "heatmap",
      x: periods.map((period) => `${period.label.replace("–", "–<br>")}<br>(${period.papers})`),
      z: shares.map((row) => row.map((share) => share / (Math.max(...row) || 1))),
      text: shares.map((row) => row.map((share) => (share ? `${share.toFixed(share < 10 ? 1 : 0)}%` : ""))),
      texttemplate: "%{text}",
      hovertext: rows.map((row) => row.counts.map((count, index) => `${escapeMarkup(row.name)}, ${periods[index].label}: ${count} of ${periods[index].papers} papers`)),
      hoverinfo: "text",
      colorscale: [[0, "#f7f9fc"], [1, "#6fa3e0"]],
      zmin: 0, zmax: 1, showscale: false, xgap: 2, ygap: 2,
    };
    const names = { tickvals: rows.map((_, index) => index), ticktext: rows.map((row) => escapeMarkup(truncateLabel(row.name))) };
    const axis = { automargin: true, fixedrange: true, showgrid: false, zeroline: false, ticks: "" };
    const layout = {
      font: FONT,
      height: 60 + 24 * rows.length,
      margin: { l: 0, r: 0, t: 0, b: 0 },
      xaxis: { ...axis, type: "category", side: "top", tickangle: 0 },
      yaxis: { ...axis, ...names, autorange: "reversed" },
    };
    container.style.minWidth = `${200 + 54 * periods.length}px`; // a narrow screen scrolls
    await Plotly.newPlot(container, [cells], layout, { ...CONFIG, displayModeBar: false });
    container.on("plotly_click", ({ points }) => onSelect(rows[points[0].y].topic));
  }

  // Draw a bar chart of `counts` as shares of the papers in each of `periods`.
  function drawShares(container, periods, counts) {
    const bars = {
      type: "bar",
      x: periods.map((period) => period.label),
      y: counts.map((count, index) => (100 * count) / periods[index].papers),
      hovertext: counts.map((count, index) => `${periods[index].label}: ${count} of ${periods[index].papers} papers`),
      hoverinfo: "text",
      marker: { color: COLOURS[0] },
    };
    const axis = { automargin: true, fixedrange: true };
    const layout = {
      font: FONT,
      margin: { l: 0, r: 0, t: 10, b: 0 },
      xaxis: { ...axis, type: "category" },
      yaxis: { ...axis, ticksuffix: "%", title: { text: "Share of papers", standoff: 12 } },
    };
    return Plotly.newPlot(container, [bars], layout, CONFIG);
  }

  return { getClusterColour, drawNetwork, drawHeatMap, drawShares };
})();
