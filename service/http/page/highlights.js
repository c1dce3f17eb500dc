// Highlight phrases in a text. Offsets count code points, and strings UTF-16 units.
import { createElement } from "./dom.js";

const PAIRED_TAG = /(<((?:\w+:)?(sub|inf|sup|i|it|em|italic|b|bold|strong|sc|scp|span|u))>)(?=(.{0,300}?)(<\/\2>))/gis;
const ELEMENTS = { sub: "sub", inf: "sub", sup: "sup", i: "i", it: "i", em: "i", italic: "i" };

// Return, for each UTF-16 unit, null if it is part of a database's inline tag, or the element to show it in.
function parseInlineTags(text) {
  const tagNames = new Array(text.length).fill("");
  for (const { 1: opening, 3: name, 4: inside, 5: closing, index } of text.matchAll(PAIRED_TAG)) {
    const [start, end] = [index + opening.length, index + opening.length + inside.length];
    tagNames.fill(null, index, start).fill(null, end, end + closing.length);
    const tagName = ELEMENTS[name.toLowerCase()];
    for (let offset = start; tagName && offset < end; offset++) if (tagNames[offset] !== null) tagNames[offset] = tagName;
  }
  return tagNames;
}

// Return the ranges of `phrases` in `field`. Overlapping phrases merge, so none is cut short.
function findRanges(text, field, phrases) {
  const unitOffsets = [0];
  for (const character of text) unitOffsets.push(unitOffsets.at(-1) + character.length);
  const spans = phrases.flatMap(({ text: name, spans = [] }) =>
    spans.filter((span) => span.field === field).map(({ start, end }) => ({ start: unitOffsets[start], end: unitOffsets[end], name })),
  );
  const merged = [];
  for (const { start, end, name } of spans.sort((a, b) => a.start - b.start)) {
    if (!(start < merged.at(-1)?.end)) merged.push({ start, end, names: new Set() });
    const formulaEnd = /^[}$]*/.exec(text.slice(end, end + 4))[0].length;
    merged.at(-1).end = Math.max(merged.at(-1).end, end + formulaEnd);
    merged.at(-1).names.add(name);
  }
  return merged;
}

export function renderHighlights(text, field, phrases) {
  const [tagNames, fragment] = [parseInlineTags(text), document.createDocumentFragment()];

  function appendRange(parent, from, to) {
    for (let start = from, end = from + 1; start < to; end++) {
      if (end < to && tagNames[end] === tagNames[start]) continue;
      const segment = text.slice(start, end);
      if (tagNames[start] !== null) parent.append(tagNames[start] ? createElement(tagNames[start], {}, segment) : segment);
      start = end;
    }
    return parent;
  }

  let position = 0;
  for (const { start, end, names } of findRanges(text, field, phrases)) {
    appendRange(fragment, position, start).append(appendRange(createElement("mark", { title: [...names].join("; ") }), start, end));
    position = end;
  }
  return appendRange(fragment, position, text.length);
}
