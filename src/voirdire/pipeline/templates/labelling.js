"use strict";

const $ = (id) => document.getElementById(id);
const { format, sheet, codeColumn, headings, cases } = JSON.parse($("settings").textContent);
const questions = [...document.querySelectorAll(".question")];

// Storage. Each person's answers on each case have a key of their own, so that no tab, person or
// sheet overwrites another's. What the browser refuses to keep stays in `unkept`.

const unkept = new Map();
let hasUnsaved = false;

function load(key) {
  try {
    return unkept.get(key) ?? JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function keep(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    unkept.delete(key);
  } catch {
    unkept.set(key, value);
    hasUnsaved = true;
    $("no-storage").hidden = false;
    document.querySelector(".if-stored").hidden = true;
  }
}

const prefix = `voirdire/${format}/${sheet}/`;
const personOf = (name) => name.normalize("NFC").toLowerCase().trim().split(/\s+/).join(" ");
const keyOf = (name, part) => `${prefix}${part}/${personOf(name)}`;
const entryOf = (name, { code }) => load(keyOf(name, code)) ?? { answers: {}, notes: "", time: null };
const unanswered = (name, each) => {
  const { answers } = entryOf(name, each);
  return each.asked.filter((question) => !(question in answers));
};
const countLabelled = (name) => cases.filter((each) => !unanswered(name, each).length).length;

const browser = load("voirdire/browser") ?? `b${crypto.getRandomValues(new Uint32Array(1))[0]}`;
keep("voirdire/browser", browser);
hasUnsaved = false;

function people() {
  let keys = [...unkept.keys()];
  try {
    keys = [...new Set([...keys, ...Object.keys(localStorage)])];
  } catch {
    // The banner already says that nothing is kept.
  }
  return keys.filter((key) => key.startsWith(`${prefix}person/`)).sort().map((key) => load(key).name);
}

// What is shown. A tab's history holds its person and its place, so a reload returns to them.

let person = null;
let place = 0; // One past the last case is the closing screen.
let active = 0; // The question that a key answers.

function showStart() {
  person = null;
  history.replaceState(null, "");
  $("people").replaceChildren(
    ...people().map((name) => {
      const button = document.createElement("button");
      button.textContent = `Continue as ${name}: ${countLabelled(name)} of ${cases.length} labelled`;
      button.onclick = () => begin(name);
      return button;
    }),
  );
  $("work").hidden = true;
  $("start").hidden = false;
  $("name").value = "";
  ($("people").firstChild ?? $("name")).focus();
}

function begin(name, at) {
  const known = load(keyOf(name, "person"));
  person = known?.name ?? name.trim();
  $("person").textContent = person;
  $("status").textContent = "";
  $("start").hidden = $("bad-file").hidden = true;
  $("work").hidden = false;
  go(at ?? known?.place ?? nextUnlabelled(-1));
}

function go(to) {
  place = Math.max(0, Math.min(to, cases.length));
  keep(keyOf(person, "person"), { name: person, place });
  history.replaceState({ sheet, person, place }, "");
  const current = cases[place];
  $("labelling").hidden = !current;
  $("end").hidden = Boolean(current);
  $("back").disabled = place === 0;
  $("next").disabled = !current;
  if (current) {
    const noun = document.createElement("span");
    noun.textContent = `${$("place").dataset.noun} `;
    $("place").replaceChildren(noun, `${place + 1} of ${cases.length}`);
    $("case").replaceChildren($(current.code).content.cloneNode(true));
    active = unanswered(person, current)[0] ?? current.asked[0];
  } else {
    $("place").textContent = "End";
  }
  $(current ? "case" : "end").focus({ preventScroll: true });
  refresh();
  scrollTo(0, 0);
  $("answers").scrollTo(0, 0);
  if (current) focusNumber();
}

function refresh() {
  const labelled = countLabelled(person);
  const left = cases.length - labelled;
  $("bar").value = labelled;
  $("count").textContent = `${labelled} labelled`;
  $("outcome").textContent = left ? `${labelled} labelled, ${left} to go` : "All are labelled";
  $("remaining").hidden = $("unlabelled").hidden = !left;
  if (!cases[place]) return;
  const { answers, notes } = entryOf(person, cases[place]);
  const fill = (input, value) => {
    if (!input || (input === document.activeElement && document.hasFocus())) return;
    input.value = value;
    input.setCustomValidity("");
  };
  questions.forEach((question, index) => {
    question.hidden = !cases[place].asked.includes(index);
    question.classList.toggle("active", index === active);
    fill(question.querySelector("input"), answers[index] ?? "");
    for (const button of question.querySelectorAll("[aria-pressed]")) {
      button.setAttribute("aria-pressed", button.value === answers[index]);
    }
  });
  fill($("note"), notes);
  $("clear").disabled = !(active in answers);
}

function focusNumber() {
  // On a phone, the keyboard would cover the response.
  if (matchMedia("(pointer: coarse)").matches) return;
  const input = questions[active].querySelector("input");
  input?.focus({ preventScroll: true });
  input?.select();
}

function activate(question) {
  active = question ?? active;
  $("case").focus({ preventScroll: true });
  refresh();
  if (questions.length > 1) questions[active].scrollIntoView({ block: "nearest" });
  focusNumber();
}

const neighbour = (step) => cases[place].asked[cases[place].asked.indexOf(active) + step];

function nextUnlabelled(after) {
  const open = cases.flatMap((each, index) => (unanswered(person, each).length ? [index] : []));
  return open.find((index) => index > after) ?? open[0] ?? cases.length;
}

// Answering.

function change(edit) {
  const entry = entryOf(person, cases[place]);
  edit(entry);
  // A clock that was set back must not make this answer look older than the one it replaces.
  const time = new Date(Math.max(Date.now(), (Date.parse(entry.time) || 0) + 1)).toISOString();
  keep(keyOf(person, cases[place].code), { ...entry, time, browser });
}

function setAnswer(question, value) {
  change(({ answers }) => (value === "" ? delete answers[question] : (answers[question] = value)));
}

/** Go to the next open question, or else the next case. One who is revising stays on the case. */
function advance(question, label, isRevision) {
  active = question;
  const open = unanswered(person, cases[place]);
  const next = open.find((each) => each > question) ?? open[0];
  if (next !== undefined) return activate(next);
  if (isRevision && cases[place].asked.length > 1) return activate(neighbour(1));
  const outcome = cases[place].asked.length > 1 ? "labelled" : label;
  $("status").textContent = `${$("place").dataset.noun} ${place + 1}: ${outcome}`;
  go(place + 1);
}

function choose(question, button) {
  const isRevision = !unanswered(person, cases[place]).length;
  setAnswer(question, button.value);
  advance(question, button.firstChild.textContent, isRevision);
}

function clear() {
  setAnswer(active, "");
  activate(active);
}

questions.forEach((question, index) => {
  for (const button of question.querySelectorAll("[aria-pressed]")) {
    // The second click of a double click would land on the next case.
    button.onclick = (event) => event.detail > 1 || choose(index, button);
  }
  const input = question.querySelector("input");
  if (!input) return;
  const { low, high } = input.dataset;
  const typed = () => {
    const text = input.value.trim().replace(",", ".");
    const isValid = /^-?(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) >= low && Number(text) <= high;
    input.setCustomValidity(isValid || !text ? "" : `Write a number from ${low} to ${high}.`);
    return isValid ? String(Number(text)) : "";
  };
  const take = () => (typed() ? advance(index, typed(), neighbour(1) !== undefined) : input.reportValidity());
  input.onfocus = () => {
    active = index;
    refresh();
  };
  input.oninput = () => {
    setAnswer(index, typed());
    refresh();
  };
  input.onkeydown = (event) => {
    if (event.key === "Enter" && !event.repeat) take();
  };
  question.querySelector(".take").onclick = take;
});

// The saved file: one row for each case, with the columns of the spreadsheet.

function save() {
  const rows = cases.map((each) => {
    const { answers, notes, time, browser = null } = entryOf(person, each);
    const cells = Object.fromEntries(each.asked.map((k) => [headings[k], answers[k] ?? null]));
    return { voirdire_format: format, annotator: person, [codeColumn]: each.code, ...cells, notes, time, browser };
  });
  const link = document.createElement("a");
  const text = `[\n${rows.map((row) => JSON.stringify(row)).join(",\n")}\n]\n`;
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = `review-${sheet.slice(0, 6)}-${personOf(person).replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  link.click();
  hasUnsaved = false;
  $("status").textContent = `Look for ${link.download} in your downloads.`;
}

/** Take a saved file's answers where they are later than this browser's, and go on as its person. */
function restore(text) {
  let rows;
  try {
    rows = JSON.parse(text);
  } catch {
    rows = null;
  }
  const isSaved = (row) => row?.voirdire_format && typeof row.annotator === "string";
  if (!Array.isArray(rows) || !rows.length || !rows.every(isSaved)) return "was not saved from a page like this one";
  if (rows.some((row) => row.voirdire_format !== format)) return "was saved by another version of this page";
  const byCode = new Map(cases.map((each) => [each.code, each]));
  if (!rows.every((row) => byCode.has(row[codeColumn]))) return "was saved from another sheet";
  for (const row of rows) {
    const each = byCode.get(row[codeColumn]);
    if (!(Date.parse(row.time) > (Date.parse(entryOf(row.annotator, each).time) || 0))) continue;
    const given = each.asked.filter((k) => (row[headings[k]] ?? "") !== "");
    const answers = Object.fromEntries(given.map((k) => [k, String(row[headings[k]])]));
    keep(keyOf(row.annotator, each.code), { answers, notes: row.notes ?? "", time: row.time, browser: row.browser });
  }
  begin(rows[0].annotator);
  return "";
}

// Controls.

const commands = {
  arrowleft: () => go(place - 1),
  arrowright: () => go(place + 1),
  u: () => go(nextUnlabelled(place)),
  m: () => $("as-typed").click(),
  s: save,
};
const caseCommands = {
  j: () => activate(neighbour(1)),
  k: () => activate(neighbour(-1)),
  n: () => $("note").focus(),
  x: clear,
};

document.addEventListener("keydown", (event) => {
  if (!person || event.altKey || event.isComposing) return;
  // A layout with other letters, such as Cyrillic, goes by where the key is.
  const key = (/^[\0-\x7f]*$/.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
  let command;
  if (event.ctrlKey || event.metaKey) {
    // The browser would save the page, which holds no labels.
    command = key === "s" && save;
  } else if (event.target === $("note")) {
    command = ["escape", "enter"].includes(key) && (() => activate(active));
  } else {
    const button = [...questions[active].querySelectorAll("[aria-keyshortcuts]")].find(
      (each) => each.getAttribute("aria-keyshortcuts") === key,
    );
    command = commands[key] ?? (cases[place] && (button ? () => choose(active, button) : caseCommands[key]));
  }
  if (!command) return;
  event.preventDefault();
  // A key that is held down must not label cases that nobody has read.
  if (!event.repeat || key.startsWith("arrow")) command();
});

$("back").onclick = commands.arrowleft;
$("next").onclick = commands.arrowright;
$("unlabelled").onclick = $("remaining").onclick = commands.u;
$("save").onclick = $("finish").onclick = save;
$("clear").onclick = clear;
$("leave").onclick = showStart;
$("note").oninput = () => change((entry) => (entry.notes = $("note").value));
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  begin($("name").value);
};
$("open").onclick = () => $("file").click();
$("file").onchange = async () => {
  const [file] = $("file").files;
  const problem = restore(await file.text());
  $("bad-file").textContent = `${file.name} ${problem}, so nothing was taken from it.`;
  $("bad-file").hidden = !problem;
  $("file").value = "";
};
addEventListener("storage", () => person && refresh());
addEventListener("beforeunload", (event) => hasUnsaved && event.preventDefault());

history.scrollRestoration = "manual";
if (history.state?.sheet === sheet) begin(history.state.person, history.state.place);
else showStart();
