// Request the keyphrases of one paper, display them, and copy the checked ones.
import { Checklist, getName } from "./checklist.js";
import { getElement, copyToClipboard, createElement, showStatus, formatSentence } from "./dom.js";
import { initialiseDraft } from "./draft.js";
import { renderHighlights } from "./highlights.js";
import { TimeoutController, postRequest, resolveUrl, vocabulariesLoaded } from "./service.js";

const EXTRA_PHRASE_COUNT = 15; // to replace those that the user unchecks
const [BASE_TIMEOUT_SECONDS, CHARACTERS_PER_SECOND, DEBOUNCE_MS] = [15, 20_000, 400];
const LANGUAGES = new Intl.DisplayNames("en", { type: "language" });
const [phrases, subjects, status] = [new Checklist(), new Checklist(), getElement("status")];
let displayed; // the request and the result on the page
let activeController, debounceTimer;

function buildRequest() {
  const request = { title: getElement("title").value, abstract: getElement("abstract").value, scores: true };
  if (getElement("count").value) request.top_k = Number(getElement("count").value) + EXTRA_PHRASE_COUNT;
  if (getElement("vocabulary").value) request.vocabulary = getElement("vocabulary").value;
  return request;
}

function renderChecklists() {
  const { request, result } = displayed;
  for (const kind of ["present", "absent"]) getElement(kind).replaceChildren(...phrases.renderRows(result[kind], renderChecklists));
  getElement("subjects").replaceChildren(...subjects.renderRows(result.subjects ?? [], renderChecklists));
  for (const field of ["title", "abstract"]) {
    getElement(`marked-${field}`).replaceChildren(renderHighlights(request[field], field, phrases.checkedItems));
  }
  const language = result.language ? `Read in ${LANGUAGES.of(result.language)}. ` : "";
  const presentCount = phrases.checkedItems.filter((phrase) => phrase.spans).length;
  showStatus(status, `${language}Ticked ${presentCount} in the text and ${phrases.checkedItems.length - presentCount} not in it.`);
}

function showResult(request, result) {
  displayed = { request, result };
  phrases.setItems([...result.present, ...result.absent], Number(getElement("count").value));
  subjects.setItems(result.subjects ?? [], Number(getElement("count").value));
  getElement("warnings").replaceChildren(...result.warnings.map(({ message }) => createElement("li", {}, formatSentence(message))));
  getElement("subjects-part").hidden = !result.subjects;
  getElement("marked").lang = result.language ?? "";
  getElement("result").hidden = false;
  renderChecklists();
}

// Request and display the result for the current text. Resolves to true on success.
async function fetchResult() {
  clearTimeout(debounceTimer);
  activeController?.abort();
  const request = buildRequest();
  const body = JSON.stringify(request);
  const controller = (activeController = new TimeoutController().resetTimeout(BASE_TIMEOUT_SECONDS + body.length / CHARACTERS_PER_SECOND));
  showStatus(status, "Reading…");
  try {
    const response = await postRequest("keyphrases", body, { "Content-Type": "application/json" }, controller);
    showResult(request, await response.json());
    return true;
  } catch (error) {
    if (!controller.describeError(error)) return false;
    showStatus(status, controller.describeError(error), true);
    getElement("result").hidden = true;
    return false;
  }
}

async function fetchResultAndScroll() {
  await fetchResult();
  if (getElement("answer").getBoundingClientRect().top > innerHeight / 2 && !getElement("result").hidden) getElement("answer").scrollIntoView();
  else status.scrollIntoView({ block: "nearest" });
}

function handleEdit({ target }) {
  if (!displayed || ["example", "key"].includes(target.id)) return;
  clearTimeout(debounceTimer);
  activeController.abort();
  const isEmpty = !(getElement("title").value + getElement("abstract").value).trim();
  showStatus(status, isEmpty ? "" : "Reading…");
  if (isEmpty) getElement("result").hidden = true;
  else debounceTimer = setTimeout(fetchResult, target.tagName === "SELECT" ? 0 : DEBOUNCE_MS);
}

function buildCurlCommand() {
  const quoteForShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  // The key stays out of the clipboard.
  const key = getElement("key").value ? ' -H "Authorization: Bearer $KEYPHRASE_API_KEY"' : "";
  const request = { ...displayed.request, top_k: Number(getElement("count").value) || undefined };
  return `curl ${quoteForShell(resolveUrl("keyphrases").href)}${key} -d ${quoteForShell(JSON.stringify(request))}`;
}

function copyOnClick(id, getText) {
  getElement(id).addEventListener("click", async () => {
    const isCurrent = JSON.stringify(buildRequest()) === JSON.stringify(displayed.request);
    if (!isCurrent && !(await fetchResult())) return;
    const text = getText();
    if (!text) showStatus(status, "Nothing is ticked, so nothing was copied.", true);
    else if (await copyToClipboard(text)) showStatus(status, "Copied.");
    else showStatus(status, `The browser refused to copy. Select this, and copy it by hand: ${text}`, true);
  });
}

getElement("form").addEventListener("submit", (event) => {
  event.preventDefault();
  fetchResultAndScroll();
});
getElement("form").addEventListener("input", handleEdit);
getElement("form").addEventListener("keydown", (event) => {
  // The title is a text area only so that a pasted line break survives.
  const submits = event.ctrlKey || event.metaKey || (event.target.id === "title" && !event.shiftKey);
  if (event.key !== "Enter" || !submits || event.isComposing) return;
  event.preventDefault();
  fetchResultAndScroll();
});
copyOnClick("copy-list", () => phrases.checkedItems.map(getName).join("; "));
copyOnClick("copy-subjects", () => subjects.checkedItems.map(getName).join("; "));
copyOnClick("copy-curl", buildCurlCommand);
initialiseDraft(vocabulariesLoaded, fetchResultAndScroll);
