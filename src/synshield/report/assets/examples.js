"use strict";
// Shows one page of one run at a time, so that a large report stays quick.
// Users' text only ever goes in as text nodes and attribute values.
const PAGE_SIZE = 10;
const OUTCOMES = ["broken", "survived", "certified", "misclassified"];
const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const counted = (number) => number.toLocaleString("en");
const texts = embedded("texts");
let examples = [];
let matches = [];
let first = 0;

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function loadRun(chosen, start = 0) {
  examples = embedded(`run-${byId("run").value}`).map(
    ([index, text, outcome, label, answer, swaps]) =>
      ({ index, text: texts[text], outcome, label, answer, swaps }));
  const options = OUTCOMES
    .map((outcome) => [outcome, examples.filter((each) => each.outcome === outcome).length])
    .filter(([, count]) => count)
    .concat([["all", examples.length]])
    .map(([name, count]) => new Option(`${name} (${counted(count)})`, name, false, name === chosen));
  byId("outcome").replaceChildren(...options);
  const option = byId("run").selectedOptions[0];
  const total = Number(option.dataset.texts);
  byId("conditions").textContent = option.parentElement.label; // a closed box hides its groups
  byId("partial").hidden = examples.length === total;
  byId("partial").textContent = `This page holds ${counted(examples.length)} of the run's ` +
    `${counted(total)} texts, flips first. All are in its examples.jsonl.`;
  filter(start);
}

function filter(start = 0) {
  const outcome = byId("outcome").value;
  const wanted = byId("search").value.trim().toLowerCase();
  const mentions = (each) => [each.text, each.label, each.answer, ...each.swaps.map((swap) => swap[2])]
    .some((part) => String(part).toLowerCase().includes(wanted));
  matches = examples.filter(
    (each) => (outcome === "all" || each.outcome === outcome) && (!wanted || mentions(each)));
  show(start < matches.length ? start : 0);
}

function show(start) {
  first = start;
  const page = matches.slice(first, first + PAGE_SIZE);
  byId("list").replaceChildren(...page.map(item));
  byId("count").textContent = matches.length
    ? `${counted(first + 1)}–${counted(first + page.length)} of ${counted(matches.length)}`
    : "No match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= matches.length;
  remember();
}

// A browser would restore the controls after Back without an event, and leave the list as it was.
// So they have autocomplete="off", and the page restores them and the list together.
function remember() {
  const [run, outcome, search] = ["run", "outcome", "search"].map((id) => byId(id).value);
  history.replaceState({ run, outcome, search, start: first }, "");
}

function restore() {
  const { run = 0, outcome = "broken", search = "", start = 0 } = history.state ?? {};
  byId("run").selectedIndex = run < byId("run").length ? run : 0; // the report may be a newer one
  byId("search").value = search;
  loadRun(outcome, start);
}

function selectedIn(node, selection) {
  const range = new Range();
  range.selectNodeContents(node);
  if (node.contains(selection.startContainer)) {
    range.setStart(selection.startContainer, selection.startOffset);
  }
  if (node.contains(selection.endContainer)) range.setEnd(selection.endContainer, selection.endOffset);
  return range.toString();
}

// A browser's own copy adds line breaks and changes no-break spaces, and a flip may hang on those.
function copy(event) {
  const selection = getSelection().getRangeAt(0);
  const selected = (selector) => [...document.querySelectorAll(selector)]
    .filter((node) => selection.intersectsNode(node))
    .map((node) => selectedIn(node, selection))
    .filter(Boolean);
  const passages = selected("#list p");
  if (!passages.length || selected("h2").length) return; // it runs on into another section
  event.clipboardData.setData("text/plain", passages.join("\n"));
  event.preventDefault();
}

function item({ index, text, outcome, label, answer, swaps }) {
  const characters = Array.from(text); // the offsets count code points, not UTF-16 units
  const between = (start, end) => characters.slice(start, end).join("");
  const passage = element("p");
  let cursor = 0;
  for (const [start, end, substitute] of swaps) {
    const replaced = element("del");
    replaced.dataset.old = between(start, end);
    passage.append(between(cursor, start), replaced, element("ins", substitute));
    cursor = end;
  }
  passage.append(between(cursor));
  const change = swaps.length ? ` · ${swaps.length} swap${swaps.length > 1 ? "s" : ""}` : "";
  const classes = element("b", answer === label ? label : `${label} → ${answer}`);
  const about = element("small", `row ${index} · ${outcome}${change}`);
  return element("li", element("div", classes, about), passage);
}

byId("run").addEventListener("change", () => loadRun(byId("outcome").value));
byId("outcome").addEventListener("change", () => filter());
byId("search").addEventListener("input", () => filter());
byId("previous").addEventListener("click", () => show(first - PAGE_SIZE));
byId("next").addEventListener("click", () => show(first + PAGE_SIZE));
byId("list").addEventListener("copy", copy);
addEventListener("hashchange", remember);
restore();
