"use strict";
// All of the shader's text reaches the page as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const panes = ["source", "ir", "spirv"].map(byId);
const state = { stage: 0, line: 0 };

const TOKEN = new RegExp([
  /(?<comment>\/\/.*|^;.*)/,
  /(?<value>%[\p{L}\p{N}_][\p{L}\p{N}_.]*)/u,
  /(?<keyword>@\w+|\bOp[A-Z]\w+|(?<=^\s*%.* = )[a-z_]+\b)/,
  /(?<word>\b(?:fn|let|var|const|override|struct|alias|enable|if|else|for|while|loop|continuing|switch|case|default|break|break_if|continue|return|yield|next|store|call|builtin)\b)/,
  /(?<type>\$\w+|\b(?:[iuf]32|f16|bool|vec[234][iufh]?|mat[234]x[234][fh]?|array|atomic|ptr)\b)/,
  /(?<number>\b(?:\d[\w.]*|true|false)\b)/,
].map((part) => part.source).join("|"), "gu");
const LONGEST_COLOURED = 500;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function row([text, line, mark]) {
  const made = element("div", "row" + ({ "+": " added", "-": " removed" }[mark] ?? ""));
  if (line) made.dataset.line = line;
  let end = 0;
  for (const found of text.length > LONGEST_COLOURED ? [] : text.matchAll(TOKEN)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    made.append(text.slice(end, found.index), element("span", kind === "word" ? "keyword" : kind, found[0]));
    end = found.index + found[0].length;
  }
  made.append(text.slice(end));
  return made;
}

function fill(pane, rows) {
  const all = document.createDocumentFragment();
  for (const one of rows) all.append(row(one));
  pane.replaceChildren(all);
}

function mark(className, line) {
  for (const old of document.querySelectorAll(`.${className}`)) old.classList.remove(className);
  for (const now of document.querySelectorAll(`[data-line="${line}"]`)) now.classList.add(className);
}

function reveal(pane, selector) {
  const first = pane.querySelector(selector);
  if (first) pane.scrollTop = first.offsetTop - pane.clientHeight / 3;
  return first;
}

function remember() {
  history.replaceState(null, "", `#pass=${state.stage}&line=${state.line}`);
}

function chooseLine(line, from) {
  state.line = line;
  mark("chosen", line);
  for (const pane of panes) if (pane !== from) reveal(pane, ".chosen");
  remember();
}

function chooseStage(index) {
  state.stage = index;
  const { name, rows } = data.stages[index];
  const latest = data.stages.slice(0, index + 1).findLast((stage) => stage.rows).rows;
  const plain = () => latest.filter((one) => one[2] !== "-").map((one) => one.slice(0, 2));
  fill(byId("ir"), rows && byId("changes").checked ? rows : plain());
  byId("stage-title").textContent = index ? `IR after ${name}${rows ? "" : " (no change)"}` : "IR as read";
  [...byId("stages").children].forEach((button, at) => button.setAttribute("aria-current", at === index));
  byId("stages").children[index].scrollIntoView({ block: "nearest" });
  mark("chosen", state.line);
  reveal(byId("ir"), ".chosen") || reveal(byId("ir"), ".added, .removed");
  remember();
}

data.stages.forEach(({ name, rows }, index) => {
  const button = element("button", rows ? "" : "idle", element("span", "", name));
  for (const [sign, className] of [["+", "plus"], ["-", "minus"]]) {
    const count = (rows ?? []).filter((one) => one[2] === sign).length;
    if (count) button.append(element("span", className, sign + count));
  }
  button.onclick = () => chooseStage(index);
  byId("stages").append(button);
});

for (const pane of panes) {
  const lineOf = (event) => Number(event.target.closest(".row")?.dataset.line ?? 0);
  pane.onmouseover = (event) => mark("hovered", lineOf(event));
  pane.onmouseleave = () => mark("hovered", 0);
  pane.onclick = (event) => chooseLine(lineOf(event) === state.line ? 0 : lineOf(event), pane);
}
byId("changes").onchange = () => chooseStage(state.stage);
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  let index = state.stage + step;
  while (data.stages[index] && !data.stages[index].rows) index += step;
  if (data.stages[index]) chooseStage(index);
  event.preventDefault();
};

const asked = new URLSearchParams(location.hash.slice(1));
fill(byId("source"), data.source.map((text, index) => [text, index + 1]));
fill(byId("spirv"), data.spirv);
chooseStage(data.stages[Number(asked.get("pass"))] ? Number(asked.get("pass")) : 0);
chooseLine(Number(asked.get("line")) || 0);
