// Upload a collection's files, show the progress, and link to the tagged file and its report.
import { getElement, formatCount, createElement, showStatus } from "./dom.js";
import { TimeoutController, postRequest, createServiceError } from "./service.js";

const IDLE_TIMEOUT_SECONDS = 70; // slightly longer than the service's default deadline
const LINKS = ["save-file", "open-report", "save-report"].map(getElement);
const status = getElement("file-status");
let files = [];
let activeController;

async function* readJsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let line = "", chunk; (chunk = (await reader.read()).value); ) {
    activeController.resetTimeout(IDLE_TIMEOUT_SECONDS);
    const [end, ...starts] = chunk.split("\n");
    line += end;
    for (const start of starts) {
      yield JSON.parse(line);
      line = start;
    }
  }
}

function showProgress({ done, records }) {
  Object.assign(getElement("progress"), { max: records, value: done });
  showStatus(status, done < records ? `Read ${done.toLocaleString("en")} of ${formatCount(records, "record")}…` : "Making the report…");
}

function showDownloads({ name, file, report, records, errors, notices }) {
  const text = atob(file);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const reportUrl = URL.createObjectURL(new Blob([report], { type: "text/html" }));
  const fileUrl = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(getElement("save-file"), { href: fileUrl, download: name });
  getElement("open-report").href = getElement("save-report").href = reportUrl;
  getElement("notices").replaceChildren(...notices.map((notice) => createElement("li", {}, `${notice}.`)));
  getElement("downloads").hidden = false;
  showStatus(status, `Done: ${formatCount(records, "record")}${errors ? `, of which ${errors} could not be read` : ""}.`);
}

function buildFormData() {
  const formData = new FormData();
  for (const file of files) formData.append("file", file);
  for (const file of getElement("thesaurus").files) formData.append("thesaurus", file);
  formData.append("vocabulary", getElement("vocabulary").value);
  return formData;
}

async function requestTagging(controller) {
  const response = await postRequest("keyphrases/file", buildFormData(), { Accept: "application/x-ndjson" }, controller);
  for await (const line of readJsonLines(response)) {
    if (line.error) throw createServiceError(line.error);
    if (line.report) return showDownloads(line);
    showProgress(line);
  }
  throw new Error("the response ended before the report line");
}

async function findUnreadableFile() {
  for (const file of [...files, ...getElement("thesaurus").files]) {
    if (await file.slice(0, 1).text().then(() => false, () => true)) return file;
  }
}

async function uploadFiles() {
  if (!files.length) return;
  activeController?.abort();
  const controller = (activeController = new TimeoutController().resetTimeout(IDLE_TIMEOUT_SECONDS));
  for (const link of LINKS) URL.revokeObjectURL(link.href);
  getElement("notices").replaceChildren();
  getElement("progress").removeAttribute("value");
  getElement("downloads").hidden = getElement("again").hidden = true;
  getElement("working").hidden = false;
  showStatus(status, `Sending ${files.length > 1 ? formatCount(files.length, "file") : files[0].name}…`);
  getElement("collection").scrollIntoView({ block: "nearest" });
  try {
    await requestTagging(controller);
  } catch (error) {
    const file = await findUnreadableFile();
    if (activeController !== controller) return;
    const cause = file && `The browser cannot read ${file.name}: it is a directory, or has changed. Pick the file again.`;
    showStatus(status, cause ?? controller.describeError(error) ?? "Cancelled.", Boolean(controller.describeError(error)));
    getElement("again").hidden = false;
  }
  getElement("working").hidden = true;
}

function selectFiles(selectedFiles) {
  if (!selectedFiles.length) return;
  files = [...selectedFiles];
  getElement("files").value = ""; // so that picking the same file again is a change
  uploadFiles();
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
getElement("files").addEventListener("change", ({ target }) => selectFiles(target.files));
getElement("thesaurus").addEventListener("change", uploadFiles);
getElement("vocabulary").addEventListener("change", uploadFiles);
getElement("again").addEventListener("click", uploadFiles);
getElement("cancel").addEventListener("click", () => activeController.abort());
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!hasFiles(event) || event.target === getElement("thesaurus")) return;
    event.preventDefault();
    getElement("collection").classList.toggle("dropping", type === "dragover");
    if (type === "drop") selectFiles(event.dataTransfer.files);
  });
}
