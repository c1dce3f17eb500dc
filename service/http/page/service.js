// Requests to the service. Each failure becomes a `ServiceError`, with a message for the user.
import { getElement, formatSentence } from "./dom.js";

const CONTACT_ADVICE = "If it goes on, tell whoever runs the service.";
const MESSAGES_BY_CODE = {
  overloaded: "The service is busy. Try again in a few seconds.",
  shutting_down: "The service is restarting. Try again in a moment.",
  worker_failed: `The service failed on this. Try again. ${CONTACT_ADVICE}`,
  internal_error: `The service failed on this. Try again. ${CONTACT_ADVICE}`,
  deadline_exceeded: "The service took too long. Try again, or with less at once.",
  request_timeout: "The upload was too slow. Check your connection, and try again.",
};
const UNREACHABLE = `The service cannot be reached. Check your connection, and try again. ${CONTACT_ADVICE}`;

export class ServiceError extends Error {}

export const resolveUrl = (path) => new URL(path, document.baseURI);

// An AbortController that also aborts after a timeout.
export class TimeoutController extends AbortController {
  #timer;

  resetTimeout(seconds) {
    clearTimeout(this.#timer);
    const timeoutError = new ServiceError(`The service has stopped answering. Try again. ${CONTACT_ADVICE}`);
    this.#timer = setTimeout(() => this.abort(timeoutError), 1000 * seconds);
    return this;
  }

  // Return the message to show for `error`, or undefined if the user cancelled the request.
  describeError(error) {
    const cause = this.signal.aborted ? this.signal.reason : error;
    if (cause instanceof ServiceError) return cause.message;
    return this.signal.aborted ? undefined : UNREACHABLE;
  }
}

export function createServiceError({ code, message }) {
  const advice = code === "too_large" ? " Send less at once." : "";
  return new ServiceError(MESSAGES_BY_CODE[code] ?? formatSentence(message) + advice);
}

function createKeyError() {
  const key = getElement("key").value.trim();
  if (!key) return new ServiceError("This service needs an API key. Ask whoever runs it, and paste it in.");
  if (/[^ -~]|^["']/.test(key)) {
    return new ServiceError("That API key has quotes or other stray characters in it. Paste it again without them.");
  }
  return new ServiceError("That API key is wrong. Check it with whoever runs the service.");
}

function sendRequest(path, { headers, ...options }) {
  // A header value is a byte string, so the key is sent as UTF-8.
  const key = String.fromCharCode(...new TextEncoder().encode(getElement("key").value.trim()));
  return fetch(resolveUrl(path), { ...options, headers: { ...headers, ...(key && { Authorization: `Bearer ${key}` }) } });
}

export async function postRequest(path, body, headers, { signal }) {
  const response = await sendRequest(path, { method: "POST", body, headers, signal });
  const isJson = /json/.test(response.headers.get("Content-Type"));
  if (response.ok && isJson) return response;
  const { error } = isJson ? await response.json().catch(() => ({})) : {};
  if (error?.code === "unauthorized") {
    getElement("key-field").hidden = false;
    getElement("key").focus();
    throw createKeyError();
  }
  if (error?.code && error.message) throw createServiceError(error);
  if (response.status === 413) throw createServiceError({ code: "too_large", message: "that is too large for this service" });
  throw new ServiceError(`The service is down, or a gateway is in its way (status ${response.status}). Try again in a moment. ${CONTACT_ADVICE}`);
}

async function loadVocabularies() {
  const response = await sendRequest("vocabularies", {});
  if (response.status === 401) getElement("key-field").hidden = false;
  const { vocabularies } = await response.json();
  if (!vocabularies || getElement("vocabulary").length) return;
  getElement("vocabulary").append(new Option("None", ""), ...vocabularies.map(({ name }) => new Option(name, name)));
  getElement("vocabulary-field").hidden = !vocabularies.length;
}

// If this fails, so will the user's first request, which reports the cause.
const tryLoadVocabularies = () => loadVocabularies().catch(() => {});
getElement("key").addEventListener("change", tryLoadVocabularies);
export const vocabulariesLoaded = tryLoadVocabularies();
