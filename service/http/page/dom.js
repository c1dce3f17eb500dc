// Everything from the user or the service enters the page as a text node, never as markup.
export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function showStatus(statusElement, message, isError = false) {
  Object.assign(statusElement, { textContent: message, className: isError ? "error" : "" });
}

export const formatSentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Copy `text` to the clipboard. Resolves to false if the browser denies it.
export async function copyToClipboard(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text).then(() => true, () => false);
  // Browsers provide `navigator.clipboard` only on HTTPS and localhost.
  const [focused, textArea] = [document.activeElement, createElement("textarea", { value: text })];
  focused.closest("div, body").append(textArea);
  textArea.select();
  const isCopied = document.execCommand("copy");
  textArea.remove();
  focused.focus();
  return isCopied;
}
