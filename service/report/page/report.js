// Titles and topics enter the page as text nodes, never as markup.
const [RECORD_KEYWORD, PRESENT, ABSENT] = [1, 2, 4];
const ORIGINS = [[RECORD_KEYWORD, "own keyword"], [PRESENT, "found in the text"], [ABSENT, "inferred by the model"]];
const [TOPIC_PAGE_SIZE, PAPER_PAGE_SIZE, MAX_HEAT_MAP_ROWS, MAX_PERIODS, MAX_CLUSTERS] = [30, 200, 20, 20, 12];

const getElement = (id) => document.getElementById(id);
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const getPaperIndex = (mention) => mention >> 3;
const normaliseForSearch = (text) => text.normalize("NFKD").toLowerCase().replace(/[^\p{L}\p{N}+#\n]/gu, "");
let data, periods, searchTexts;

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Return a Response with the decompressed content of the Base64 script element `id`.
function decodePayload(id) {
  const text = atob(getElement(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

// Render the first `pageSize` of `items` into `list`, and the next page on each click of `button`.
function paginateList(list, button, items, pageSize, render) {
  list.replaceChildren();
  button.onclick = () => {
    list.append(...items.slice(list.children.length, list.children.length + pageSize).map(render));
    button.hidden = list.children.length >= items.length;
  };
  button.onclick();
}

// Return periods that cover `years`. Sparse years are merged, since a share of a few papers is noise.
function groupYears(years) {
  const papers = new Map();
  for (const year of years) papers.set(year, (papers.get(year) ?? 0) + 1);
  const minPapers = years.length / (papers.size > MAX_PERIODS ? 1.5 * MAX_PERIODS : 5 * MAX_PERIODS);
  const groups = [];
  for (const year of [...papers.keys()].sort((a, b) => a - b)) {
    if (!(groups.at(-1)?.papers < minPapers)) groups.push({ first: year, papers: 0 });
    Object.assign(groups.at(-1), { last: year, papers: groups.at(-1).papers + papers.get(year) });
  }
  if (groups.length > 1 && groups.at(-1).papers < minPapers) groups.push(mergePeriods(groups.splice(-2)));
  return groups.map((period) => mergePeriods([period]));
}

// Return one labelled period that covers the consecutive periods `parts`.
function mergePeriods(parts) {
  const [first, last] = [parts[0].first, parts.at(-1).last];
  const papers = parts.reduce((sum, part) => sum + part.papers, 0);
  return { first, last, papers, label: first === last ? `${first}` : `${first}–${last}` };
}

// Return the number of papers with `topic` in each of `selectedPeriods`.
function countByPeriod(selectedPeriods, topic) {
  const years = data.mentions[topic].map((mention) => data.years[getPaperIndex(mention)]);
  return selectedPeriods.map(({ first, last }) => years.filter((year) => year >= first && year <= last).length);
}

// Count the papers that have `topic` from the record's keywords only, the model only, or both.
function countByOrigin(topic) {
  const counts = { record: 0, both: 0, model: 0 };
  for (const mention of data.mentions[topic]) {
    counts[!(mention & RECORD_KEYWORD) ? "model" : mention & (PRESENT | ABSENT) ? "both" : "record"]++;
  }
  return counts;
}

function formatOrigins(topic) {
  const { record, both, model } = countByOrigin(topic);
  return `${formatCount(record + both + model, "paper")}: ${record} by their own keywords alone, ${model} by the model alone, ${both} by both.`;
}

function renderTopicButton(topic) {
  return createElement("button", { className: "topic", onclick: () => showTopic(topic) }, data.names[topic]);
}

function renderTopicRow(topic) {
  const parts = Object.entries(countByOrigin(topic)).map(([className, count]) => {
    const part = createElement("span", { className });
    part.style.width = `${(100 * count) / data.mentions[0].length}%`;
    return part;
  });
  const papers = createElement("span", { className: "number" }, data.mentions[topic].length.toLocaleString("en"));
  return createElement("li", {}, renderTopicButton(topic), papers, createElement("span", { className: "bar", title: formatOrigins(topic) }, ...parts));
}

function renderPaperRow(mention) {
  const [title, year, doi] = [data.titles, data.years, data.dois].map((column) => column[getPaperIndex(mention)]);
  const href = `https://doi.org/${encodeURIComponent(doi).replaceAll("%2F", "/")}`;
  const name = doi ? createElement("a", { href, target: "_blank", rel: "noreferrer" }, title) : createElement("span", {}, title);
  const origins = ORIGINS.filter(([bit]) => mention & bit).map(([, text]) => text);
  return createElement("li", {}, name, createElement("div", { className: "hint" }, [year, ...origins].filter(Boolean).join(" · ")));
}

// Return the [spelling, paper count] pairs of `topic`.
function getSpellings(topic) {
  return data.spellings[topic] ?? [[data.names[topic], data.mentions[topic].length]];
}

function showTopic(topic) {
  getElement("topic-name").textContent = data.names[topic];
  getElement("topic-origins").textContent = formatOrigins(topic);
  const spellings = getSpellings(topic).map(([text, papers]) => createElement("li", {}, text, " ", createElement("span", { className: "number" }, papers)));
  getElement("spellings").replaceChildren(...spellings);
  const newestFirst = data.mentions[topic].toSorted((a, b) => data.years[getPaperIndex(b)] - data.years[getPaperIndex(a)]);
  paginateList(getElement("papers"), getElement("more-papers"), newestFirst, PAPER_PAGE_SIZE, renderPaperRow);
  getElement("topic-years").hidden = periods.length < 2;
  getElement("topic").showModal();
  getElement("topic").scrollTop = 0;
  if (periods.length > 1) charts.drawShares(getElement("topic-years"), periods, countByPeriod(periods, topic));
}

function listTopics() {
  const words = getElement("search").value.split(/\s+/).map(normaliseForSearch).filter(Boolean);
  let topics = [...data.names.keys()];
  if (words.length) {
    searchTexts ??= topics.map((topic) => normaliseForSearch([data.names[topic], ...getSpellings(topic).map(([text]) => text)].join("\n")));
    topics = topics.filter((topic) => words.every((word) => searchTexts[topic].includes(word)));
    const isExact = (topic) => searchTexts[topic].split("\n").includes(words.join(""));
    topics = [...topics.filter(isExact), ...topics.filter((topic) => !isExact(topic))];
  }
  getElement("search-status").textContent = words.length ? `${formatCount(topics.length, "topic")} found.` : "";
  paginateList(getElement("topics"), getElement("more-topics"), topics, TOPIC_PAGE_SIZE, renderTopicRow);
}

function drawMap() {
  if (!data.nodes.length) return getElement("map").replaceWith("No two of the leading topics share a paper.");
  const nodes = data.nodes.map((node) => ({ ...node, name: data.names[node.topic], papers: data.mentions[node.topic].length }));
  for (let cluster = 1; cluster <= MAX_CLUSTERS; cluster++) {
    const names = nodes.filter((node) => node.cluster === cluster).slice(0, 2).map((node) => node.name);
    const item = createElement("li", {}, names.join(", "));
    item.style.setProperty("--colour", charts.getClusterColour(cluster));
    if (names.length) getElement("clusters").append(item);
  }
  const byTopic = new Map(nodes.map((node) => [node.topic, node]));
  return charts.drawNetwork(getElement("map"), nodes, data.links.map((pair) => pair.map((topic) => byTopic.get(topic))), showTopic);
}

function listTrends() {
  const cumulativeCounts = periods.map((_, index) => mergePeriods(periods.slice(0, index + 1)).papers);
  const splitIndex = Math.max(1, cumulativeCounts.findIndex((papers) => 2 * papers > cumulativeCounts.at(-1)));
  const halves = [mergePeriods(periods.slice(0, splitIndex)), mergePeriods(periods.slice(splitIndex))];
  getElement("trends-note").textContent = `Shares of the papers of ${halves[0].label} and of ${halves[1].label}, clearest change first.`;
  for (const { topic, z } of data.trends) {
    const shares = countByPeriod(halves, topic).map((count, index) => `${Number(((100 * count) / halves[index].papers).toPrecision(2))}%`);
    const row = createElement("li", {}, renderTopicButton(topic), createElement("span", { className: "number" }, shares.join(" → ")));
    getElement(z > 0 ? "rising" : "falling").append(row);
  }
}

function drawYears() {
  const canCompare = periods.length > 1 && data.names.length > 0;
  getElement("trends").hidden = !canCompare;
  getElement("years-note").textContent = canCompare
    ? "Each row is shaded against its own highest share. Brackets give the number of papers. Years with few papers are joined."
    : "Shares and trends need papers from several years, in a field such as Year or PY.";
  if (!canCompare) return;
  listTrends();
  const rows = data.names.slice(0, MAX_HEAT_MAP_ROWS).map((name, topic) => ({ topic, name, counts: countByPeriod(periods, topic) }));
  return charts.drawHeatMap(getElement("years"), periods, rows, showTopic);
}

async function downloadExport(name) {
  const href = URL.createObjectURL(await decodePayload(name).blob());
  createElement("a", { href, download: name }).click();
}

async function initialisePage() {
  data = await decodePayload("data").json();
  periods = groupYears(data.years.filter(Boolean));
  getElement("search").oninput = listTopics;
  getElement("topic").onclick = ({ clientX, target }) => target === getElement("topic") && clientX < target.offsetLeft && target.close();
  for (const button of document.querySelectorAll("[data-file]")) button.onclick = () => downloadExport(button.dataset.file);
  listTopics();
  await Promise.all([drawMap(), drawYears()]);
  document.querySelector("main").ariaBusy = "false";
}

initialisePage();
