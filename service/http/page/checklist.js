// The selection among a result's phrases or subjects.
import { createElement } from "./dom.js";

const ALTERNATIVE_COUNT = 3;
const getId = (item) => item.key ?? item.id;
export const getName = (item) => item.text ?? item.label;

// Keeps a target number of items checked: unchecking one checks the next best.
export class Checklist {
  #overrides = new Map(); // the user's choices by id, so that they survive an edit of the text
  #ranked = [];
  #targetCount;
  checkedItems = [];

  setItems(items, targetCount) {
    this.#ranked = items.toSorted((a, b) => b.score - a.score);
    this.#targetCount = targetCount || items.length;
    const ids = new Set(items.map(getId));
    this.#overrides = new Map([...this.#overrides].filter(([id, isChecked]) => ids.has(id) && !isChecked));
    this.checkedItems = [];
    this.#fillToTarget();
  }

  // Return a row for each of `items` that is checked, was unchecked, or is among the next best.
  renderRows(items, onChange) {
    const alternatives = this.#getAlternatives().filter((item) => items.includes(item)).slice(0, ALTERNATIVE_COUNT);
    const isShown = (item) => this.checkedItems.includes(item) || this.#overrides.has(getId(item)) || alternatives.includes(item);
    return items.filter(isShown).map((item) => {
      const checkbox = createElement("input", { type: "checkbox", id: `checkbox ${getId(item)}`, checked: this.checkedItems.includes(item) });
      checkbox.addEventListener("change", () => {
        this.#setChecked(item, checkbox.checked);
        onChange();
        document.getElementById(checkbox.id).focus();
      });
      const score = createElement("span", { className: "score" }, item.score.toFixed(2));
      return createElement("li", {}, createElement("label", {}, checkbox, getName(item)), score);
    });
  }

  #setChecked(item, isChecked) {
    this.#overrides.set(getId(item), isChecked);
    this.checkedItems = this.#ranked.filter((other) => (other === item ? isChecked : this.checkedItems.includes(other)));
    this.#fillToTarget();
  }

  #getAlternatives() {
    return this.#ranked.filter((item) => !this.checkedItems.includes(item) && !this.#overrides.has(getId(item)));
  }

  #fillToTarget() {
    this.checkedItems.push(...this.#getAlternatives().slice(0, Math.max(0, this.#targetCount - this.checkedItems.length)));
  }
}
