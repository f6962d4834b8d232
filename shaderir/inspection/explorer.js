// The page's state, and what changes it. A row has `text`, and the `line` of the source that it came from, or 0.

const CONTEXT_ROWS = 3; // Unchanged rows that stay in view on each side of a change or a chosen row.
const SHORTEST_FOLD = 4;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const sourceRows = data.source.map((text, index) => ({ text, line: index + 1 }));
const spirvRows = data.spirv.map(([text, line]) => ({ text, line }));
// Every row that the IR ever has, with the numbers of the stages that add and remove it.
const irRows = data.ir.map(([text, line, added, removed]) => ({ text, line, added, removed: removed ?? Infinity }));
const stages = data.stages.map((name) => ({ name, added: 0, removed: 0 }));
for (const row of irRows) {
  if (row.added) stages[row.added].added++;
  if (row.removed in stages) stages[row.removed].removed++;
}
const hasChanges = (stage) => stage.added + stage.removed > 0;

const state = {
  stage: 0,
  line: 0,
  cursor: undefined, // The row by which the line was chosen.
  changes: [], // The first row of each run of changed rows in this stage.
  change: -1, // The one of them that was last shown.
  unfolded: new Set(), // The rows whose fold was opened in this stage.
  isWalking: false, // Whether the last step in the history was made with the up and down keys.
};

// ---- Rows ----

function signOf(row) {
  if (!state.stage || !byId("changes").checked) return "";
  return row.added === state.stage ? "+" : row.removed === state.stage ? "-" : "";
}

function buildRow(row) {
  if (row.folded) return element("button", "row fold", `⋯ ${row.folded.length} unchanged rows`);
  const sign = signOf(row);
  const gutter = element("span", "gutter", element("span", "line", row.line || ""), element("span", "sign", sign));
  const made = element("div", "row", gutter, coloured(row.text));
  if (row.line) made.dataset.line = row.line;
  if (sign) made.classList.add(sign === "+" ? "added" : "removed");
  for (const [className, test] of Object.entries(MARKS)) made.classList.toggle(className, test(row));
  return made;
}

const MARKS = {
  chosen: (row) => state.line > 0 && row.line === state.line,
  cursor: (row) => row === state.cursor,
  current: (row) => row === state.changes[state.change],
};

function updateMarks() {
  for (const pane of panes) {
    for (const [className, test] of Object.entries(MARKS)) pane.mark(className, test);
  }
}

// ---- The heat map ----

for (const figure of data.figures) {
  figure.hottest = figure.isShare ? 1 : Object.values(figure.values).reduce((a, b) => Math.max(a, b), 0);
  byId("figure").append(element("option", "", figure.name));
}
byId("figure").hidden = !data.figures.length;

const SHARE = new Intl.NumberFormat("en", { style: "percent" });
const COUNT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function heatCell(line) {
  const cell = element("span", "heat");
  const figure = data.figures[byId("figure").selectedIndex];
  if (line in figure.values) {
    cell.textContent = (figure.isShare ? SHARE : COUNT).format(figure.values[line]);
    cell.style.setProperty("--heat", figure.values[line] / (figure.hottest || 1));
  }
  const spell = ({ values, isShare }) => (isShare ? SHARE.format(values[line]) : values[line].toLocaleString("en"));
  cell.title = data.figures.filter((one) => line in one.values).map((one) => `${one.name}: ${spell(one)}`).join("\n");
  return cell;
}

function buildSourceRow(row) {
  const made = buildRow(row);
  if (data.figures.length) made.prepend(heatCell(row.line));
  return made;
}

const source = new Pane(byId("source"), buildSourceRow);
const ir = new Pane(byId("ir"), buildRow);
const spirv = new Pane(byId("spirv"), buildRow);
const panes = [source, ir, spirv];

// ---- The IR of one stage ----

// Replaces each long run of rows that are far from any change, and from the chosen line, with one fold.
function withFolds(rows) {
  const isKept = rows.map((row) => state.unfolded.has(row));
  rows.forEach((row, index) => {
    if (signOf(row) || MARKS.chosen(row)) isKept.fill(true, Math.max(0, index - CONTEXT_ROWS), index + CONTEXT_ROWS + 1);
  });
  const shown = [];
  for (let start = 0, end = 0; start < rows.length; start = end) {
    while (end < rows.length && isKept[end] === isKept[start]) end++;
    const run = rows.slice(start, end);
    shown.push(isKept[start] || run.length < SHORTEST_FOLD ? run : { folded: run });
  }
  return shown.flat();
}

function showIr(anchor) {
  const rows = irRows.filter((row) => row.added <= state.stage && (state.stage < row.removed || signOf(row)));
  state.changes = rows.filter((row, index) => signOf(row) && !(index && signOf(rows[index - 1])));
  ir.show(state.changes.length && byId("fold").checked ? withFolds(rows) : rows, anchor);
  showPosition();
}

function showPosition() {
  const count = state.changes.length;
  byId("position").value = count ? `${state.change + 1} of ${count}` : "";
  byId("previous").disabled = byId("next").disabled = !count;
}

// Goes round at both ends.
function showChange(index) {
  const count = state.changes.length;
  if (!count) return;
  state.change = (index + count) % count;
  ir.scrollTo(state.changes[state.change]);
  updateMarks();
  showPosition();
}

// Shows the first change to the chosen line, or else the stage's first change, or else the chosen line.
function showFirstChange() {
  const onLine = ir.rows.findIndex((row) => signOf(row) && MARKS.chosen(row));
  const earlier = new Set(ir.rows.slice(0, onLine + 1));
  showChange(Math.max(0, state.changes.findLastIndex((row) => earlier.has(row))));
  if (onLine >= 0) ir.scrollIntoView(ir.rows[onLine]);
  else if (!state.changes.length) ir.scrollTo(ir.rows.find(MARKS.chosen));
}

function chooseStage(index) {
  const stage = stages[index];
  const anchor = ir.topRow();
  state.stage = index;
  state.unfolded.clear();
  showIr(anchor);
  showFirstChange();
  const title = index ? `IR after ${stage.name}${hasChanges(stage) ? "" : " (no change)"}` : "IR as read";
  byId("stage-title").textContent = byId("stage-title").title = title;
  [...byId("stages").children].forEach((button, at) => button.setAttribute("aria-current", at === index));
  byId("stages").children[index].scrollIntoView({ block: "nearest" });
}

// The pane `from`, in which the user chose `row`, does not scroll.
function chooseLine(line, from, row) {
  state.line = line;
  state.cursor = line ? row : undefined;
  if (state.changes.length && byId("fold").checked) showIr(from === ir ? row : ir.topRow());
  updateMarks();
  for (const pane of panes) {
    const changed = pane.rows.find((one) => MARKS.chosen(one) && signOf(one));
    if (pane !== from) pane.scrollTo(changed ?? pane.rows.find(MARKS.chosen));
  }
}

// ---- The address ----

function remember({ isWalking = false } = {}) {
  const address = `#pass=${state.stage}&line=${state.line}`;
  // A walk through many lines is one step for the Back button.
  if (isWalking && state.isWalking) history.replaceState(null, "", address);
  else if (address !== location.hash) history.pushState(null, "", address);
  state.isWalking = isWalking;
}

function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [stage, line] = [Number(asked.get("pass")), Number(asked.get("line"))];
  state.isWalking = false;
  chooseLine(line - 1 in sourceRows ? line : 0);
  chooseStage(stage in stages ? stage : 0);
}

// ---- What the user does ----

function stepStage(step) {
  let index = state.stage + step;
  while (index > 0 && index in stages && !hasChanges(stages[index])) index += step;
  if (!(index in stages)) return;
  chooseStage(index);
  remember();
}

// Moves to the next row that has a source line, in the pane that has the focus or else in the source.
function stepLine(step) {
  const pane = panes.find((one) => one.view.contains(document.activeElement)) ?? source;
  const rows = pane.rows.filter((row) => row.line);
  const current = rows.includes(state.cursor) ? rows.indexOf(state.cursor) : rows.findIndex(MARKS.chosen);
  const row = current < 0 ? rows[Math.max(0, rows.indexOf(pane.topRow()))] : rows[current + step];
  if (!row) return;
  chooseLine(row.line, pane, row);
  pane.scrollIntoView(row);
  remember({ isWalking: true });
}

function clickRow(pane, row) {
  if (row?.folded) {
    row.folded.forEach((hidden) => state.unfolded.add(hidden));
    showIr(ir.rows[ir.rows.indexOf(row) - 1]);
    ir.view.focus();
  } else if (row?.line && getSelection().isCollapsed) {
    chooseLine(row === state.cursor ? 0 : row.line, pane, row);
    remember();
  }
}

const KEYS = {
  ArrowLeft: () => stepStage(-1),
  ArrowRight: () => stepStage(1),
  ArrowUp: () => stepLine(-1),
  ArrowDown: () => stepLine(1),
  p: () => showChange(state.change - 1),
  n: () => showChange(state.change + 1),
  Escape: () => {
    chooseLine(0);
    remember();
  },
};
document.onkeydown = (event) => {
  if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (event.target === byId("figure") && ["ArrowUp", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
};

stages.forEach((stage, index) => {
  const button = element("button", index && !hasChanges(stage) ? "idle" : "", element("span", "", stage.name));
  if (stage.added) button.append(element("span", "plus", `+${stage.added}`));
  if (stage.removed) button.append(element("span", "minus", `-${stage.removed}`));
  button.onclick = () => {
    chooseStage(index);
    remember();
  };
  byId("stages").append(button);
});

for (const pane of panes) {
  const hover = (line) => panes.forEach((one) => one.mark("hovered", (row) => line > 0 && row.line === line));
  pane.view.onmouseover = (event) => hover(pane.rowAt(event.target)?.line);
  pane.view.onmouseleave = () => hover(0);
  pane.view.onclick = (event) => clickRow(pane, pane.rowAt(event.target));
}
byId("previous").onclick = KEYS.p;
byId("next").onclick = KEYS.n;
byId("changes").onchange = byId("fold").onchange = () => chooseStage(state.stage);
byId("figure").onchange = () => source.show(sourceRows, source.topRow());
window.onhashchange = followAddress;

source.show(sourceRows);
spirv.show(spirvRows);
followAddress();
