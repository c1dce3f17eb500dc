// The user's text, which is stored for the tab's session and replaced only after confirmation.
import { getElement } from "./dom.js";
import { examples } from "./examples.js";

const STORED_FIELD_IDS = ["title", "abstract", "count", "vocabulary"];
const getCurrentText = () => ({ title: getElement("title").value, abstract: getElement("abstract").value });
let replaced; // the user's text, while an example is shown instead

function saveDraft() {
  try {
    sessionStorage.draft = JSON.stringify({ values: STORED_FIELD_IDS.map((id) => getElement(id).value), replaced });
  } catch {
    // Storage is full or forbidden, and the page works without it.
  }
}

function loadDraft() {
  try {
    return JSON.parse(sessionStorage.draft);
  } catch {
    return { values: [] };
  }
}

function hasUserText() {
  const { title, abstract } = getCurrentText();
  const isExample = Object.values(examples).some((example) => example.title === title && example.abstract === abstract);
  return Boolean((title + abstract).trim()) && !isExample;
}

// Restore the draft and attach its listeners. `onFilled` is called when code has filled the fields.
export async function initialiseDraft(vocabulariesLoaded, onFilled) {
  function setText(text, previous) {
    for (const [field, value] of Object.entries(text)) getElement(field).value = value;
    replaced = previous;
    getElement("replace").hidden = true;
    getElement("undo").hidden = !replaced;
    saveDraft();
    onFilled();
  }

  getElement("example").append(...Object.keys(examples).map((name) => new Option(name)));
  getElement("example").addEventListener("change", ({ target }) => {
    getElement("replace").hidden = !target.value;
    if (target.value && !hasUserText()) setText(examples[target.value], replaced);
  });
  getElement("replace").addEventListener("click", () => {
    setText(examples[getElement("example").value], getCurrentText());
    getElement("undo").focus();
  });
  getElement("undo").addEventListener("click", () => {
    getElement("example").value = "";
    setText(replaced);
    getElement("abstract").focus();
  });
  getElement("form").addEventListener("input", saveDraft);

  const draft = loadDraft();
  draft.values.forEach((value, index) => (getElement(STORED_FIELD_IDS[index]).value = value));
  replaced = draft.replaced;
  getElement("undo").hidden = !replaced;
  await vocabulariesLoaded;
  if (draft.values.at(-1)) getElement("vocabulary").value = draft.values.at(-1);
  if (draft.values.slice(0, 2).some(Boolean)) onFilled();
}
