// Sorts, filters and folds the page's tables. Without this script they show every row.
// It only moves and hides elements, and never turns text into markup.
"use strict";

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// A page's scripts are joined into one, so the rest keeps its names to itself.
(() => {
  const LONG_TABLE = 20;
  const SMALLEST_IS_BEST = /rank|place|\b[pq]$/i;
  const collator = new Intl.Collator("en", { numeric: true });

  // Returns the names in a cell, in full, without its tags and remarks.
  function namesIn(cell) {
    const names = [...cell.querySelectorAll("bdi")].map((name) => name.title || name.textContent);
    const own = [...cell.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE);
    return (names.length ? names : own.map((node) => node.data.trim())).filter(Boolean);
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
    if (!numeric) return namesIn(cell).join(" ") || null;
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
      const rises = table.matches(".grid") ? table.matches(".ranks") : SMALLEST_IS_BEST.test(heading.textContent);
      const cycle = numeric && !rises ? ["descending", "ascending"] : ["ascending", "descending"];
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

  const withoutPunctuation = (text) => text.replace(/[^\p{L}\p{N}]/gu, "");

  // Returns a test of some names. They must hold all the words of one of the query's comma-separated parts.
  // Punctuation counts only in a word with no letter, so "gpt-4" finds gpt4 but "13" does not find 3.1-3b.
  function matcher(query) {
    const parts = query.toLowerCase().split(",").map((part) => part.match(/\S+/g)).filter(Boolean);
    const holds = (name, word) =>
      name.includes(word) || (/\p{L}/u.test(word) && withoutPunctuation(name).includes(withoutPunctuation(word)));
    return (names) =>
      !parts.length || parts.some((words) => words.every((word) => names.some((name) => holds(name, word))));
  }

  // One table, with the line below it that says which of its rows and columns are in view.
  class TableView {
    #names = new Map();
    #query = "";
    #isFolded = true;

    constructor(table) {
      this.table = table;
      this.frame = table.parentElement;
      this.rows = table.tBodies[0].rows;
      // The picture on the first screen folds sooner, to leave room for the advice below it.
      const lead = matchMedia("(max-width: 640px)").matches ? [5, 4] : [7, 5];
      const [foldAbove, limit] = table.closest(".lead") ? lead : [LONG_TABLE, 12];
      this.limit = this.rows.length > foldAbove ? limit : Infinity;
      this.status = element("span", { role: "status" });
      this.printed = element("span", { className: "printed" });
      this.toggle = element("button", { type: "button" });
      this.wide = element("span", { textContent: "More columns: scroll sideways \u2192", hidden: true });
      this.footer = element("p", { className: "fold" });
      this.footer.append(this.status, this.printed, this.toggle, this.wide);
      this.frame.after(this.footer);

      this.toggle.addEventListener("click", () => {
        this.#isFolded = !this.#isFolded;
        this.#update();
        if (this.#isFolded) this.footer.scrollIntoView({ block: "nearest" });
      });
      // Folded rows are clipped and not removed, so that the browser's search finds them. It scrolls the frame to one.
      this.frame.addEventListener("scroll", () => {
        if (!this.frame.scrollTop) return;
        const before = table.getBoundingClientRect().top;
        this.#isFolded = false;
        this.#update();
        scrollBy(0, table.getBoundingClientRect().top - before);
      });
      if (this.rows.length > 2 && !table.closest(".fixed")) addSorting(table, () => this.#update());
      this.#describe();
      new ResizeObserver(() => this.#clip()).observe(table);
      addEventListener("resize", () => this.#clip());
    }

    filter(query, matches) {
      const rows = [...this.rows];
      const found = rows.map((row) => matches(this.#namesOf(row)));
      // A judge that only heads a column keeps its grid whole.
      const isColumn = !found.includes(true) && [...this.table.tHead.rows[0].cells].some((cell) => matches(this.#namesOf(cell, "div")));
      rows.forEach((row, k) => (row.hidden = !found[k] && !isColumn));
      this.frame.hidden = !found.includes(true) && !isColumn;
      this.#query = query;
      this.#describe();
    }

    #namesOf(part, cells = "th, .text") {
      if (!this.#names.has(part)) {
        this.#names.set(part, [...part.querySelectorAll(cells)].flatMap(namesIn).map((name) => name.toLowerCase()));
      }
      return this.#names.get(part);
    }

    #update() {
      this.#describe();
      this.#clip();
    }

    #describe() {
      const matching = [...this.rows].filter((row) => !row.hidden);
      const [count, total] = [matching.length, this.rows.length];
      this.lastShown = this.#isFolded && count > this.limit ? matching[this.limit - 1] : null;
      const filtered = count < total ? `Filtered by “${this.#query}”: ${count} of ${total} row${total > 1 ? "s" : ""}` : "";
      this.printed.textContent = filtered;
      this.status.textContent = filtered || (this.lastShown ? `${this.limit} of ${total} rows` : "");
      this.toggle.textContent = this.#isFolded ? `Show all ${count}` : "Show fewer";
      this.toggle.hidden = count <= this.limit;
      this.frame.classList.toggle("folded", Boolean(this.lastShown));
    }

    #clip() {
      const { frame, lastShown } = this;
      this.wide.hidden = frame.scrollWidth <= frame.clientWidth + 1;
      if (!lastShown || !frame.clientWidth) return;
      const height = lastShown.getBoundingClientRect().bottom - this.table.getBoundingClientRect().top;
      frame.style.setProperty("--folded-height", `${height + frame.offsetHeight - frame.clientHeight}px`);
    }
  }

  // One box filters all the tables below it. Its text is kept in the history, for Back and for a reload.
  function addFilter(views) {
    const box = element("input", { type: "search", autocomplete: "off", ariaLabel: "Filter the tables by name" });
    box.placeholder = "Filter the tables below by name";
    const printed = element("p", { className: "printed banner" });
    const bar = element("div", { className: "table-filter" });
    bar.append(box);
    (views[0].table.closest("section") ?? views[0].frame).before(bar);
    document.querySelector("main").prepend(printed);

    function apply() {
      const query = box.value.trim();
      const matches = matcher(query);
      for (const view of views) view.filter(query, matches);
      printed.textContent = query && `The tables show only the rows whose names match “${query}”.`;
    }
    const remember = () => history.replaceState({ ...history.state, tableFilter: box.value }, "");
    box.addEventListener("input", () => {
      apply();
      remember();
    });
    addEventListener("hashchange", remember);
    box.value = history.state?.tableFilter ?? "";
    if (box.value) apply();
  }

  function unfold(hash) {
    const section = document.getElementById(hash.slice(1));
    section?.querySelector(":scope > details.section")?.setAttribute("open", "");
  }

  const views = [...document.querySelectorAll(".scroll > table")].map((table) => new TableView(table));
  const filtered = views.filter((view) => !view.table.closest("#watch, #findings, .lead, .fixed"));
  if (filtered.some((view) => view.rows.length > LONG_TABLE)) addFilter(filtered);

  // A second click on a link changes no hash.
  addEventListener("click", (event) => unfold(event.target.closest?.("a[href^='#']")?.hash ?? ""));
  addEventListener("hashchange", () => unfold(location.hash));
  unfold(location.hash);
})();
