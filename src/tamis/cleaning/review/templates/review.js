"use strict";
// Corpus text only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const ROWS = 8;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

const counted = (number) => number.toLocaleString("en");
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const folded = (text) => text.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Marks

const marks = new Map(content.marks.map(([src, tgt, action]) => [`${src}\n${tgt}`, action]));
const keysOf = (pair) => [pair.originals, pair.sides].filter(Boolean).map((sides) => sides.join("\n"));
const markOf = (pair) => keysOf(pair).map((key) => marks.get(key)).find(Boolean);
let hasUnsavedMarks = false;

function toggleMark(pair, action) {
  const wasMarked = markOf(pair) === action;
  for (const key of keysOf(pair)) marks.delete(key);
  if (!wasMarked) marks.set(keysOf(pair)[0], action);
  hasUnsavedMarks = true;
  showMarks();
}

function showMarks() {
  const total = (action) => counted([...marks.values()].filter((each) => each === action).length);
  byId("marked").textContent = `Marked pairs: ${total("keep")} to keep, ${total("drop")} to drop.`;
  for (const button of byId("lists").querySelectorAll("[aria-pressed]")) {
    button.setAttribute("aria-pressed", markOf(button.pair) === button.className);
  }
}

byId("save").onclick = () => {
  const pairs = [...marks].map(([key, action]) => {
    const [src, tgt] = key.split("\n");
    return { action, src, tgt };
  });
  const text = JSON.stringify({ format_version: content.marksVersion, pairs }, null, 2) + "\n";
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  make("a", { href, download: "overrides.json" }).click();
  hasUnsavedMarks = false;
};
addEventListener("beforeunload", (event) => hasUnsavedMarks && event.preventDefault());

// Lists of pairs

function sentenceCell(pair, side) {
  const text = pair.sides[side];
  const { code, isRightToLeft } = content.languages[side];
  // A right-to-left sentence may start with a Latin name.
  const dir = isRightToLeft && RIGHT_TO_LEFT.test(text) ? "rtl" : "auto";
  const cell = make("td", {}, make("div", { lang: code, dir }, text + (pair.isCut ? "…" : "")));
  if (pair.originals && pair.originals[side] !== text) {
    cell.append(make("div", { class: "aside", lang: code, dir }, make("del", {}, pair.originals[side])));
  }
  return cell;
}

function markButton(pair, action, label) {
  const button = make("button", { class: action, "aria-pressed": markOf(pair) === action }, label);
  button.pair = pair;
  button.disabled = pair.isCut || content.firm.includes(pair.reason);
  button.onclick = () => toggleMark(pair, action);
  return button;
}

function pairRow({ pair, value }) {
  const verdict = pair.reason ? `dropped: ${pair.reason}` : "kept";
  const facts = make("td", {}, make("div", { class: "aside" }, verdict));
  facts.append(make("div", { class: "aside" }, make("bdi", {}, pair.origin.split("/").pop()), `, line ${pair.line}`));
  facts.title = pair.origin;
  if (value !== undefined) facts.prepend(make("b", {}, String(Number(value.toPrecision(4)))));
  const buttons = make("td", {}, markButton(pair, "keep", "Keep"), " ", markButton(pair, "drop", "Drop"));
  return make("tr", {}, facts, sentenceCell(pair, 0), sentenceCell(pair, 1), buttons);
}

function list(title, items) {
  const heading = make("h3", {}, `${title} (${counted(items.length)} on this page)`);
  if (!items.length) return make("section", {}, heading);
  const labels = ["Pair", ...content.languages.map(({ code }) => code), "Mark"];
  const header = make("tr", {}, ...labels.map((label) => make("th", { scope: "col" }, label)));
  const body = make("tbody", {});
  const more = make("button", {}, "Show more");
  const extend = (count) => {
    const rows = items.slice(body.rows.length, body.rows.length + count).map(pairRow);
    body.append(...rows);
    more.hidden = body.rows.length === items.length;
    return rows;
  };
  extend(ROWS);
  more.onclick = () => extend(4 * ROWS)[0].querySelector("button").focus();
  return make("section", {}, heading, make("table", {}, make("thead", {}, header), body), more);
}

function showLists() {
  const wanted = folded(byId("search").value).split(/\s+/);
  const matches = ({ pair }) => {
    pair.searched ??= folded([...pair.sides, ...(pair.originals ?? []), pair.origin].join("\n"));
    return wanted.every((word) => pair.searched.includes(word));
  };
  const { rule, reason } = view;
  const items = content.pairs.map((pair, row) => ({ pair, value: rule?.values[row] })).filter(matches);
  if (!rule) {
    const isInView = (pair) => (view.isRepairs ? pair.originals : !reason || pair.reason === reason);
    byId("lists").replaceChildren(list("Pairs", items.filter(({ pair }) => isInView(pair))));
    return;
  }
  const withOthers = byId("others").firstChild.checked;
  const judged = items.filter(({ pair, value }) => value !== null && (withOthers || [null, reason].includes(pair.reason)));
  const sign = rule.isMinimum ? -1 : 1;
  const isPast = ({ value }) => rule.isOn && sign * value > sign * rule.stops[rule.stop];
  byId("lists").replaceChildren(
    list("Past the limit, nearest first", judged.filter(isPast).sort((a, b) => sign * (a.value - b.value))),
    list("Within the limit, nearest first", judged.filter((item) => !isPast(item)).sort((a, b) => sign * (b.value - a.value))),
  );
}

// A rule's histogram and limit

function resetLimit(rule) {
  rule.isOn = rule.limit !== null;
  rule.stop = rule.isOn ? rule.stops.indexOf(rule.limit) : rule.isMinimum ? 0 : rule.stops.length - 1;
}

function showLimit() {
  const { rule } = view;
  const isPast = (bar) => rule.isOn && rule.isMinimum === bar <= rule.stop;
  const tallest = Math.log1p(Math.max(...rule.pairs));
  byId("bars").replaceChildren(...rule.pairs.map((pairs, bar) => {
    const filled = make("span", { style: `height: ${(100 * Math.log1p(pairs)) / tallest}%` });
    const kinds = [isPast(bar) ? "past" : "", rule.isOn && bar === rule.stop ? "edge" : ""];
    return make("div", { class: kinds.join(" "), title: `${counted(pairs)} pairs` }, filled);
  }));
  const width = 100 / rule.pairs.length;
  const every = Math.ceil(rule.stops.length / 12);
  const tick = (stop, n) => (n % every ? [] : make("span", { style: `left: ${(n + 1) * width}%` }, String(stop)));
  byId("ticks").replaceChildren(...rule.stops.flatMap(tick));
  const slider = byId("limit");
  // The middle of its knob stands under the edge between two bars.
  slider.style.cssText = `margin: 0 0 0 calc(${width}% - 8px); width: calc(${100 - 2 * width}% + 16px)`;
  slider.max = rule.stops.length - 1;
  slider.value = rule.stop;
  slider.setAttribute("aria-valuetext", rule.stops[rule.stop]);
  byId("on").checked = rule.isOn;
  const past = (bars) => counted(sum(bars.filter((_, bar) => isPast(bar))));
  byId("effect").textContent = rule.isOn
    ? `${rule.setting} ${rule.stops[rule.stop]}: ${past(rule.pairs)} of ${counted(sum(rule.pairs))} pairs are ` +
      `${rule.isMinimum ? "below" : "above"} it, and ${past(rule.kept)} of those are kept now.`
    : `${rule.setting} is off.`;
}

function changeLimit(change) {
  change(view.rule);
  const chosen = (rule) => (rule.isOn ? rule.stops[rule.stop] : null);
  const changed = content.rules.filter((rule) => chosen(rule) !== rule.limit);
  byId("options").value = changed.map((rule) => `-S ${rule.key}=${chosen(rule)}`).join(" ");
  showLimit();
  showLists();
}

const moveLimit = (stop) => changeLimit((rule) => Object.assign(rule, { stop, isOn: true }));

function dragLimit(event) {
  if (event.buttons !== 1) return;
  byId("bars").setPointerCapture(event.pointerId);
  const { left, width } = byId("bars").getBoundingClientRect();
  const edge = Math.round(((event.clientX - left) / width) * view.rule.pairs.length);
  moveLimit(Math.min(Math.max(edge - 1, 0), view.rule.stops.length - 1));
}

byId("bars").onpointerdown = byId("bars").onpointermove = dragLimit;
byId("limit").oninput = (event) => moveLimit(Number(event.target.value));
byId("on").onchange = (event) => changeLimit((rule) => (rule.isOn = event.target.checked));
byId("reset").onclick = () => changeLimit(resetLimit);
byId("search").oninput = byId("others").onchange = showLists;
byId("options").onfocus = (event) => event.target.select();
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});

// Views: all pairs, each rule, and each other reason

content.rules.forEach(resetLimit);
const hasPresets = new Set(content.rules.map((rule) => rule.preset)).size > 1;
const isShared = (rule) => content.rules.some((each) => each.reason === rule.reason && each.setting !== rule.setting);
const views = [
  { label: "All pairs", count: content.total },
  ...[
    ...content.rules.map((rule) => ({
      rule,
      reason: rule.reason,
      label: (isShared(rule) ? rule.setting : rule.reason) + (hasPresets ? ` (${rule.preset})` : ""),
      count: rule.dropped,
    })),
    ...Object.entries(content.dropped)
      .filter(([reason]) => !content.rules.some((rule) => rule.reason === reason))
      .map(([reason, count]) => ({ reason, label: reason, count })),
  ].sort((a, b) => b.count - a.count),
  ...(content.repaired ? [{ label: "Repaired pairs", count: content.repaired, isRepairs: true }] : []),
];
let view;

function showView(chosen) {
  view = chosen;
  for (const each of views) {
    each.tab.setAttribute("aria-selected", each === view);
    each.tab.tabIndex = each === view ? 0 : -1;
  }
  byId("heading").textContent = view.reason ? `${view.label}: ${counted(view.count)} dropped` : view.label;
  byId("rule").hidden = byId("others").hidden = !view.rule;
  if (view.rule) showLimit();
  showLists();
}

for (const each of views) {
  each.tab = make("button", { role: "tab" }, make("span", {}, each.label), " ", make("span", { class: "number" }, counted(each.count)));
  each.tab.onclick = () => showView(each);
  byId("views").append(each.tab);
}
byId("views").onkeydown = (event) => {
  const place = views.indexOf(view);
  const next = views[{ ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: views.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  showView(next);
  next.tab.focus();
};
showView(views.find((each) => each.reason === "meaning") ?? views.find((each) => each.rule) ?? views[0]);
showMarks();
