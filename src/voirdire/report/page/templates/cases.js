// Filters the cases. The filters live in the address, as in #cases?judge=a&kind=false_pass, so
// links, Back and reload all work. Without this script the page lists every case.
"use strict";

(() => {
  const list = document.getElementById("case-list");
  if (!list) return;

  const STEP = 10;
  const PREFIX = "#cases?";
  const OPTIONS = { kind: "--kind", judge: "--judge", model: "--candidate", criterion: "--criterion", probe: "--probe" };
  const cases = [...list.querySelectorAll(".case")];
  const filtersOf = new Map(cases.map((each) => [each, new URLSearchParams(each.dataset.filters)]));
  const selects = [...list.querySelectorAll("select")];
  const [status, clear] = list.querySelector(".case-status").children;
  const more = list.querySelector(".case-more");
  const found = new Map(
    Object.entries(JSON.parse(list.dataset.found)).map(([query, number]) => [String(known(query)), number]),
  );
  let filters = known("");
  let limit = STEP;

  // Returns the filters of a query, in one order and without any other parameter.
  function known(query) {
    const given = new URLSearchParams(query);
    return new URLSearchParams(Object.keys(OPTIONS).filter((name) => given.get(name)).map((name) => [name, given.get(name)]));
  }

  function shellWord(text) {
    return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  }

  function describe(shown, matches) {
    const kind = list.parentElement.querySelector(`.kinds a[href="${PREFIX}kind=${CSS.escape(filters.get("kind"))}"]`);
    const names = [...filters].map(([name, value]) => (name === "kind" && kind ? kind.textContent : `${name} ${value}`));
    const total = found.get(String(filters));
    const here = matches ? `${shown < matches ? `the first ${shown} of ` : ""}${matches}` : "none";
    const inAll = total ? `, out of ${total.toLocaleString("en")} in the data` : "";
    return `${filters.has("kind") ? "" : "All kinds" + (names.length ? " · " : "")}${names.join(" · ")}: ${here} on this page${inAll}.`;
  }

  // Shows the first cases that meet the filters, and returns all that do.
  function update() {
    const matches = cases.filter((each) => [...filters].every(([name, value]) => filtersOf.get(each).getAll(name).includes(value)));
    const shown = new Set(matches.slice(0, limit));
    for (const each of cases) each.hidden = !shown.has(each);
    for (const select of selects) {
      const wanted = filters.get(select.name) ?? "";
      if (![...select.options].some((option) => decodeURIComponent(option.value) === wanted)) {
        select.add(new Option(wanted, encodeURIComponent(wanted)));
      }
      select.selectedIndex = [...select.options].findIndex((option) => decodeURIComponent(option.value) === wanted);
    }
    status.textContent = describe(shown.size, matches.length);
    clear.hidden = !String(filters);
    more.hidden = matches.length <= limit;
    more.firstChild.textContent = `Show ${Math.min(matches.length - limit, 2 * STEP)} more`;
    const options = [...filters].map(([name, value]) => ` ${OPTIONS[name]} ${shellWord(value)}`);
    list.querySelector(".case-command span")?.replaceChildren(options.join(""));
    return matches;
  }

  function readAddress() {
    const isLinked = location.hash.startsWith(PREFIX);
    filters = known(isLinked ? location.hash.slice(PREFIX.length) : "");
    limit = STEP;
    list.classList.toggle("linked", isLinked);
    const [first] = update();
    return isLinked && (first ?? true);
  }

  function followLink() {
    const first = readAddress();
    if (!first) return;
    if (first !== true) first.open = true;
    list.scrollIntoView();
  }

  function choose(query) {
    history.pushState(history.state, "", PREFIX + known(query));
    readAddress();
  }

  for (const select of selects) {
    select.addEventListener("change", () => {
      filters.set(select.name, decodeURIComponent(select.value));
      choose(filters);
    });
  }
  clear.addEventListener("click", () => choose(""));
  more.firstChild.addEventListener("click", () => {
    limit += 2 * STEP;
    update();
  });
  // A second click on one link changes no address, and must still lead to the cases.
  document.addEventListener("click", (event) => {
    if (event.target.closest("a")?.hash === location.hash) followLink();
  });
  addEventListener("hashchange", followLink);
  addEventListener("load", followLink);
  list.querySelector(".case-filters").hidden = status.parentElement.hidden = false;
  readAddress();
})();
