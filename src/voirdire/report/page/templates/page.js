// Sorts, filters and folds the page's tables. Without this script they show every row.
// It only moves and hides elements, and never turns text into markup.
"use strict";

const LONG_TABLE = 20;
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// Returns the row's cell in a column, or nothing where one cell spans several columns.
function cellAt(row, column) {
  let position = 0;
  for (const cell of row.cells) {
    if (position === column) return cell.colSpan === 1 ? cell : undefined;
    position += cell.colSpan;
  }
}

// Returns the text or the number by which a cell sorts, or null for a missing figure.
function sortKey(cell, numeric) {
  if (!cell) return null;
  if (!numeric) return cell.textContent.trim() || null;
  const text = cell.dataset.sort ?? cell.firstChild?.textContent ?? "";
  const figure = text.replace("\u2212", "-").replaceAll(",", "").match(/([<>]?)\$?([-+]?[\d.]+)/);
  return figure && Number(figure[2]) + { "<": -1e-9, "": 0, ">": 1e-9 }[figure[1]];
}

function sorted(rows, column, numeric, direction) {
  const keys = new Map(rows.map((row) => [row, sortKey(cellAt(row, column), numeric)]));
  return [...rows].sort((first, second) => {
    const [a, b] = [keys.get(first), keys.get(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return (direction === "ascending" ? 1 : -1) * (numeric ? a - b : collator.compare(a, b));
  });
}

// A heading's first click sorts, its second reverses, and its third restores the page's order.
function addSorting(table, onChange) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headings = [...table.querySelectorAll("thead th:not(.plot)")];
  for (const heading of headings) {
    const numeric = heading.matches(".right, .grid:not(.words) th:not(.corner)");
    const cycle = numeric ? ["descending", "ascending"] : ["ascending", "descending"];
    const button = element("button", { type: "button" });
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const direction = cycle[cycle.indexOf(heading.getAttribute("aria-sort")) + 1];
      for (const other of headings) other.removeAttribute("aria-sort");
      if (direction) heading.setAttribute("aria-sort", direction);
      body.append(...(direction ? sorted(original, heading.cellIndex, numeric, direction) : original));
      onChange();
    });
  }
}

// Folds a table to its first rows, and gives a long one a filter box. Returns their update.
function addFoldAndFilter(table, visibleRows) {
  const filter = element("input", { type: "search", placeholder: "Filter by name" });
  filter.setAttribute("aria-label", "Filter the table by name");
  const toggle = element("button", { type: "button" });
  const status = element("span");
  status.setAttribute("role", "status");
  const footer = element("p", { className: "fold" });
  footer.append(status, toggle);
  if (table.tBodies[0].rows.length > LONG_TABLE) table.parentElement.before(filter);
  table.parentElement.after(footer);
  let folded = true;

  function update() {
    const rows = [...table.tBodies[0].rows];
    const words = filter.value.toLowerCase().split(/\s+/);
    let matches = 0;
    for (const row of rows) {
      const names = [...row.querySelectorAll("th, .text")].map((cell) => cell.textContent);
      row.hidden = !words.every((word) => names.join(" ").toLowerCase().includes(word));
      if (!row.hidden) matches += 1;
      row.classList.toggle("folded", folded && matches > visibleRows);
    }
    status.textContent = `${folded ? Math.min(matches, visibleRows) : matches} of ${rows.length} rows`;
    toggle.textContent = folded ? `Show all ${matches}` : "Show fewer";
    toggle.hidden = matches <= visibleRows;
  }

  filter.addEventListener("input", update);
  toggle.addEventListener("click", () => {
    folded = !folded;
    update();
    if (folded) footer.scrollIntoView({ block: "nearest" });
  });
  update();
  return update;
}

function unfoldLinkedSection() {
  document.querySelector("section:target > details.section")?.setAttribute("open", "");
}

for (const table of document.querySelectorAll("table")) {
  const rows = table.tBodies[0].rows.length;
  // The picture on the first screen folds sooner, to leave room for the advice below it.
  const lead = matchMedia("(max-width: 640px)").matches ? [5, 4] : [7, 5];
  const [foldAbove, visibleRows] = table.closest(".lead") ? lead : [LONG_TABLE, 12];
  const update = rows > foldAbove ? addFoldAndFilter(table, visibleRows) : () => {};
  if (rows > 2 && !table.closest(".fixed")) addSorting(table, update);
}
addEventListener("hashchange", unfoldLinkedSection);
addEventListener("load", unfoldLinkedSection);
