"use strict";
// This script runs the review page. `content` is what `Review.write` in page.py put into the page.
// Corpus text only ever becomes text nodes, so no markup in it is run.

function byId(id) {
  return document.getElementById(id);
}

const content = JSON.parse(byId("content").textContent);
// A list starts with this many rows, and "Show more" adds this many.
const FIRST_ROWS = 8;
const MORE_ROWS = 32;
// The axis under a histogram has at most this many labels.
const MAX_TICKS = 12;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

/** Return a number with commas between its thousands. */
function formatCount(number) {
  return number.toLocaleString("en");
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/** Return the text in lower case and without accents, as the search compares it. */
function searchable(text) {
  return text.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");
}

/** Return a new element. A child that is a string becomes a text node. */
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Marks

// This maps a pair's key to "keep" or "drop". A key is both sides with a line break between them.
const marks = new Map(content.marks.map(([src, tgt, action]) => [`${src}\n${tgt}`, action]));
let hasUnsavedMarks = false;

/** Return a pair's keys: that of its text before any repair, and that of its present text. */
function keysOf(pair) {
  const forms = pair.originals ? [pair.originals, pair.sides] : [pair.sides];
  return forms.map((sides) => sides.join("\n"));
}

/** Return "keep" or "drop" if the pair is marked, and else undefined. */
function markOf(pair) {
  return marks.get(keysOf(pair).find((key) => marks.has(key)));
}

/** Mark the pair with the action, or clear its mark if it has that one already. */
function toggleMark(pair, action) {
  const wasMarked = markOf(pair) === action;
  for (const key of keysOf(pair)) marks.delete(key);
  if (!wasMarked) marks.set(keysOf(pair)[0], action);
  hasUnsavedMarks = true;
  showMarks();
}

/** Update the count of marks, and which of the listed buttons are pressed. */
function showMarks() {
  const actions = [...marks.values()];
  const toKeep = formatCount(actions.filter((action) => action === "keep").length);
  const toDrop = formatCount(actions.filter((action) => action === "drop").length);
  byId("marked").textContent = `Marked pairs: ${toKeep} to keep, ${toDrop} to drop.`;
  for (const button of byId("lists").querySelectorAll("[aria-pressed]")) {
    button.setAttribute("aria-pressed", markOf(button.pair) === button.className);
  }
}

/** Download all marks as overrides.json. */
function saveMarks() {
  const pairs = [...marks].map(([key, action]) => {
    const [src, tgt] = key.split("\n");
    return { action, src, tgt };
  });
  const text = JSON.stringify({ format_version: content.marksVersion, pairs }, null, 2) + "\n";
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  make("a", { href, download: "overrides.json" }).click();
  hasUnsavedMarks = false;
}

byId("save").onclick = saveMarks;
addEventListener("beforeunload", (event) => {
  if (hasUnsavedMarks) event.preventDefault();
});

// Lists of pairs. An item of a list has a pair, and its value under the rule that is in view.

/** Return the cell for side 0 or 1 of a pair. It shows the text before a repair struck through. */
function sentenceCell(pair, side) {
  const text = pair.sides[side];
  const { code, isRightToLeft } = content.languages[side];
  // A right-to-left sentence may start with a Latin name.
  const dir = isRightToLeft && RIGHT_TO_LEFT.test(text) ? "rtl" : "auto";
  const cell = make("td", {}, make("div", { lang: code, dir }, pair.isCut ? `${text}…` : text));
  if (pair.originals && pair.originals[side] !== text) {
    const original = make("del", {}, pair.originals[side]);
    cell.append(make("div", { class: "aside", lang: code, dir }, original));
  }
  return cell;
}

/** Return a button that toggles a mark. It is disabled if the mark could have no effect. */
function markButton(pair, action, label) {
  const button = make("button", { class: action, "aria-pressed": markOf(pair) === action }, label);
  button.pair = pair;
  button.disabled = pair.isCut || content.firm.includes(pair.reason);
  button.onclick = () => toggleMark(pair, action);
  return button;
}

/** Return an item's row: its value, verdict and origin, then both sides, then the two buttons. */
function pairRow({ pair, value }) {
  const verdict = pair.reason ? `dropped: ${pair.reason}` : "kept";
  const fileName = make("bdi", {}, pair.origin.split("/").pop());
  const facts = make(
    "td",
    { title: pair.origin },
    make("div", { class: "aside" }, verdict),
    make("div", { class: "aside" }, fileName, `, line ${pair.line}`),
  );
  if (value !== undefined) facts.prepend(make("b", {}, String(Number(value.toPrecision(4)))));
  const keep = markButton(pair, "keep", "Keep");
  const drop = markButton(pair, "drop", "Drop");
  const buttons = make("td", {}, keep, " ", drop);
  return make("tr", {}, facts, sentenceCell(pair, 0), sentenceCell(pair, 1), buttons);
}

/** Return a titled table of the first items, with a button that shows more of them. */
function listSection(title, items) {
  const heading = make("h3", {}, `${title} (${formatCount(items.length)} on this page)`);
  if (!items.length) return make("section", {}, heading);
  const labels = ["Pair", ...content.languages.map(({ code }) => code), "Mark"];
  const header = make("tr", {}, ...labels.map((label) => make("th", { scope: "col" }, label)));
  const body = make("tbody", {});
  const more = make("button", {}, "Show more");

  function addRows(count) {
    const rows = items.slice(body.rows.length, body.rows.length + count).map(pairRow);
    body.append(...rows);
    more.hidden = body.rows.length === items.length;
    return rows;
  }

  addRows(FIRST_ROWS);
  more.onclick = () => {
    const [firstNewRow] = addRows(MORE_ROWS);
    firstNewRow.querySelector("button").focus();
  };
  return make("section", {}, heading, make("table", {}, make("thead", {}, header), body), more);
}

/** Return the items whose text or origin has every word in the search box. */
function searchedItems() {
  const words = searchable(byId("search").value).split(/\s+/);
  const items = content.pairs.map((pair, row) => ({ pair, value: view.rule?.values[row] }));
  return items.filter(({ pair }) => {
    if (pair.searched === undefined) {
      const texts = [...pair.sides, ...(pair.originals ?? []), pair.origin];
      pair.searched = searchable(texts.join("\n"));
    }
    return words.every((word) => pair.searched.includes(word));
  });
}

/** Say whether an item belongs to the present view, which is not that of a rule. */
function isInView({ pair }) {
  if (view.isRepairs) return Boolean(pair.originals);
  return !view.reason || pair.reason === view.reason;
}

/** Return a rule's two lists: the items past its chosen limit, and those within it. */
function ruleSections(rule, items) {
  const showsOtherDrops = byId("others").firstChild.checked;
  const judged = items.filter(({ pair, value }) => {
    const isDroppedByOther = pair.reason !== null && pair.reason !== rule.reason;
    return value !== null && (showsOtherDrops || !isDroppedByOther);
  });
  // With this sign, a higher value is a worse one under any rule.
  const sign = rule.isMinimum ? -1 : 1;
  const isPast = ({ value }) => rule.isOn && sign * value > sign * rule.stops[rule.stop];
  const past = judged.filter(isPast).sort((a, b) => sign * (a.value - b.value));
  const within = judged.filter((item) => !isPast(item)).sort((a, b) => sign * (b.value - a.value));
  return [
    listSection("Past the limit, nearest first", past),
    listSection("Within the limit, nearest first", within),
  ];
}

/** Fill the lists with the pairs of the present view that match the search. */
function showLists() {
  const items = searchedItems();
  if (view.rule) {
    byId("lists").replaceChildren(...ruleSections(view.rule, items));
  } else {
    byId("lists").replaceChildren(listSection("Pairs", items.filter(isInView)));
  }
}

// A rule's histogram and limit. The user's choice is in `rule.isOn`, and in `rule.stop`, which is
// an index into `rule.stops`. Stop n lies between the bars n and n + 1.

/** Go back to the limit that the filter ran with. A rule that was off gets its loosest stop. */
function resetLimit(rule) {
  rule.isOn = rule.limit !== null;
  if (rule.isOn) {
    rule.stop = rule.stops.indexOf(rule.limit);
  } else {
    rule.stop = rule.isMinimum ? 0 : rule.stops.length - 1;
  }
}

/** Return the limit that the user has chosen, or null if the rule is off. */
function chosenLimit(rule) {
  return rule.isOn ? rule.stops[rule.stop] : null;
}

/** Say whether the chosen limit would drop the pairs in this bar. */
function isBarPast(rule, bar) {
  if (!rule.isOn) return false;
  return rule.isMinimum ? bar <= rule.stop : bar > rule.stop;
}

/** Draw the rule's bars, with logarithmic heights. */
function showBars(rule) {
  const tallest = Math.log1p(Math.max(...rule.pairs));
  const bars = rule.pairs.map((pairs, bar) => {
    const filled = make("span", { style: `height: ${(100 * Math.log1p(pairs)) / tallest}%` });
    const element = make("div", { title: `${formatCount(pairs)} pairs` }, filled);
    element.classList.toggle("past", isBarPast(rule, bar));
    element.classList.toggle("edge", rule.isOn && bar === rule.stop);
    return element;
  });
  byId("bars").replaceChildren(...bars);
}

/** Place the slider and the labels of the stops under the bars. */
function showAxis(rule) {
  const barWidth = 100 / rule.pairs.length; // This is in percent.
  const stopsPerTick = Math.ceil(rule.stops.length / MAX_TICKS);
  const ticks = [];
  for (let stop = 0; stop < rule.stops.length; stop += stopsPerTick) {
    const style = `left: ${(stop + 1) * barWidth}%`;
    ticks.push(make("span", { style }, String(rule.stops[stop])));
  }
  byId("ticks").replaceChildren(...ticks);

  const slider = byId("limit");
  // The middle of its knob stands under the edge between two bars.
  slider.style.margin = `0 0 0 calc(${barWidth}% - 8px)`;
  slider.style.width = `calc(${100 - 2 * barWidth}% + 16px)`;
  slider.max = rule.stops.length - 1;
  slider.value = rule.stop;
  slider.setAttribute("aria-valuetext", rule.stops[rule.stop]);
}

/** Return a sentence on how many pairs of the whole corpus the chosen limit would drop. */
function effectOfLimit(rule) {
  if (!rule.isOn) return `${rule.setting} is off.`;
  const countPast = (bars) => formatCount(sum(bars.filter((_, bar) => isBarPast(rule, bar))));
  const total = formatCount(sum(rule.pairs));
  const direction = rule.isMinimum ? "below" : "above";
  return (
    `${rule.setting} ${chosenLimit(rule)}: ${countPast(rule.pairs)} of ${total} pairs are ` +
    `${direction} it, and ${countPast(rule.kept)} of those are kept now.`
  );
}

/** Show the histogram and the chosen limit of the rule that is in view. */
function showLimit() {
  const { rule } = view;
  showBars(rule);
  showAxis(rule);
  byId("on").checked = rule.isOn;
  byId("effect").textContent = effectOfLimit(rule);
}

/** Update the options to copy, the histogram and the lists, after a limit has changed. */
function showChangedLimit() {
  const changed = content.rules.filter((rule) => chosenLimit(rule) !== rule.limit);
  byId("options").value = changed.map((rule) => `-S ${rule.key}=${chosenLimit(rule)}`).join(" ");
  showLimit();
  showLists();
}

/** Switch on the rule that is in view, and set its limit to the stop with this index. */
function moveLimit(stop) {
  view.rule.stop = stop;
  view.rule.isOn = true;
  showChangedLimit();
}

/** Move the limit to the stop nearest to the pointer, while the main button is held. */
function dragLimit(event) {
  if (event.buttons !== 1) return;
  byId("bars").setPointerCapture(event.pointerId);
  const { left, width } = byId("bars").getBoundingClientRect();
  const edge = Math.round(((event.clientX - left) / width) * view.rule.pairs.length);
  moveLimit(Math.min(Math.max(edge - 1, 0), view.rule.stops.length - 1));
}

byId("bars").onpointerdown = dragLimit;
byId("bars").onpointermove = dragLimit;
byId("limit").oninput = (event) => moveLimit(Number(event.target.value));
byId("on").onchange = (event) => {
  view.rule.isOn = event.target.checked;
  showChangedLimit();
};
byId("reset").onclick = () => {
  resetLimit(view.rule);
  showChangedLimit();
};
byId("search").oninput = showLists;
byId("others").onchange = showLists;
byId("options").onfocus = (event) => event.target.select();
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});

// Views. Each has a tab: all pairs, each rule, each other reason, and the repaired pairs.

/** Return a rule's reason, with its setting or its preset where that is needed to tell it apart. */
function ruleLabel(rule) {
  const sharesReason = content.rules.some(
    (other) => other.reason === rule.reason && other.setting !== rule.setting,
  );
  const name = sharesReason ? rule.setting : rule.reason;
  const hasOtherPresets = content.rules.some((other) => other.preset !== rule.preset);
  return hasOtherPresets ? `${name} (${rule.preset})` : name;
}

/** Return all views in the order of their tabs. Reasons that drop the most pairs come first. */
function makeViews() {
  const reasonViews = content.rules.map((rule) => ({
    rule,
    reason: rule.reason,
    label: ruleLabel(rule),
    count: rule.dropped,
  }));
  for (const [reason, count] of Object.entries(content.dropped)) {
    if (!content.rules.some((rule) => rule.reason === reason)) {
      reasonViews.push({ reason, label: reason, count });
    }
  }
  reasonViews.sort((a, b) => b.count - a.count);
  const all = [{ label: "All pairs", count: content.total }, ...reasonViews];
  if (content.repaired) {
    all.push({ label: "Repaired pairs", count: content.repaired, isRepairs: true });
  }
  return all;
}

const views = makeViews();
let view; // This is the one that is shown.

/** Select a view's tab, and show its heading, its histogram if it has one, and its lists. */
function showView(chosen) {
  view = chosen;
  for (const { tab } of views) {
    tab.setAttribute("aria-selected", tab === view.tab);
    tab.tabIndex = tab === view.tab ? 0 : -1;
  }
  const heading = view.reason ? `${view.label}: ${formatCount(view.count)} dropped` : view.label;
  byId("heading").textContent = heading;
  byId("rule").hidden = !view.rule;
  byId("others").hidden = !view.rule;
  if (view.rule) showLimit();
  showLists();
}

/** Give a view its tab, and add that to the page. */
function addTab(tabView) {
  const count = make("span", { class: "number" }, formatCount(tabView.count));
  tabView.tab = make("button", { role: "tab" }, make("span", {}, tabView.label), " ", count);
  tabView.tab.onclick = () => showView(tabView);
  byId("views").append(tabView.tab);
}

byId("views").onkeydown = (event) => {
  const index = views.indexOf(view);
  const indexByKey = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: views.length - 1 };
  const next = views[indexByKey[event.key]];
  if (!next) return;
  event.preventDefault();
  showView(next);
  next.tab.focus();
};

content.rules.forEach(resetLimit);
views.forEach(addTab);
// The page opens on the meaning rule, or else on the first rule.
const meaningView = views.find(({ reason }) => reason === "meaning");
showView(meaningView ?? views.find(({ rule }) => rule) ?? views[0]);
showMarks();
