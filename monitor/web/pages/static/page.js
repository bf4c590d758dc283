// Every page works without this. It adds the theme switch, refreshing in place, and the charts' readouts.
"use strict";

const root = document.documentElement;
const on = (type, selector, handle) =>
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(event, target);
  }, true);

// --- Light and dark

if (localStorage.theme) root.dataset.theme = localStorage.theme;
on("click", "#theme", () => {
  const shown = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.theme = root.dataset.theme = shown === "dark" ? "light" : "dark";
});

// --- Refreshing

// Changes only what differs, so focus, scrolling, typed text and open details all stay as they are.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = [...old.childNodes].filter((child) => !Object.values(readout).includes(child));
  const children = [...fresh.childNodes].map((wanted) => {
    const place = spare.findIndex((child) => child.nodeName === wanted.nodeName && child.id === wanted.id);
    if (place < 0) return wanted;
    morph(spare[place], wanted);
    return spare.splice(place, 1)[0];
  });
  spare.forEach((child) => child.remove());
  // Moving an element would take the focus from it, so the others move around the one that has it.
  const anchor = children.find((child) => child.contains(document.activeElement));
  let next = old.firstChild;
  for (const child of children) {
    if (child === next || child === anchor) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

let timer, newest = 0, seenAt = new Date();

async function refresh() {
  clearTimeout(timer);
  const turn = ++newest;
  let problem = "";
  try {
    const response = await fetch(location.href, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(20000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== newest) return;
    if (response.redirected) return location.assign(response.url);
    if (response.ok) show(page);
    else problem = page.getElementById("problem")?.textContent ?? `The monitor answers with error ${response.status}.`;
  } catch {
    if (turn !== newest) return;
    problem = "The monitor does not answer.";
  }
  const banner = document.getElementById("offline");
  const text = problem && `${problem} This page is as it was at ${seenAt.toISOString().slice(11, 19)} UTC.`;
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !problem;
  schedule();
}

function show(page) {
  const focused = document.activeElement;
  document.title = page.title;
  morph(document.body, page.body);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  seenAt = new Date();
}

function schedule() {
  const seconds = Number(document.body.dataset.refresh);
  // A hidden tab goes on, slowly, since its title counts the open incidents.
  if (seconds) timer = setTimeout(refresh, 1000 * (document.hidden ? 60 : seconds));
}

addEventListener("DOMContentLoaded", schedule);
document.addEventListener("visibilitychange", () => document.hidden || !Number(document.body.dataset.refresh) || refresh());

// --- Search

on("input", "#search", (_, input) => {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData(input.form))}`);
  clearTimeout(timer);
  newest++;
  timer = setTimeout(refresh, 150);
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.select();
  search.focus();
});

// --- Charts

const readout = { cursor: document.createElement("div"), tip: document.createElement("div") };
for (const [name, element] of Object.entries(readout)) element.className = name;
readout.tip.role = "status";
let shownTip = -1, dragFrom = null;

const tipsOf = (chart) => JSON.parse(chart.dataset.tips);
const hideReadout = () => Object.values(readout).forEach((element) => element.remove());

function placeIn(chart, event) {
  const box = chart.getBoundingClientRect();
  return Math.min(Math.max((100 * (event.clientX - box.left)) / box.width, 0), 100);
}

function showTip(chart, index) {
  const tips = tipsOf(chart), { cursor, tip } = readout;
  if (!tips.length) return;
  shownTip = Math.min(Math.max(index, 0), tips.length - 1);
  const [left, right, lines] = tips[shownTip];
  if (tip.parentNode !== chart) chart.append(cursor, tip);
  tip.textContent = lines.join("\n");
  cursor.style.left = `${Math.min(left, dragFrom ?? left)}%`;
  cursor.style.right = `${100 - Math.max(right, dragFrom ?? right)}%`;
  const pixels = chart.clientWidth / 100;
  const beside = left > 50 ? left * pixels - tip.offsetWidth - 8 : right * pixels + 8;
  tip.style.left = `${Math.max(Math.min(beside, chart.clientWidth - tip.offsetWidth), -32)}px`;
}

function point(event, chart) {
  const place = placeIn(chart, event);
  const distances = tipsOf(chart).map(([left, right]) => Math.max(left - place, place - right));
  showTip(chart, distances.indexOf(Math.min(...distances)));
}

on("pointermove", ".chart", point);
on("pointerdown", ".chart", (event, chart) => {
  point(event, chart);
  if (!chart.dataset.zoom || event.button || event.target.closest("a")) return;
  dragFrom = placeIn(chart, event);
  chart.setPointerCapture(event.pointerId);
});
on("pointerup", ".chart", (event, chart) => {
  const ends = [dragFrom ?? NaN, placeIn(chart, event)].sort((a, b) => a - b);
  dragFrom = null;
  // A finger that only taps still slips a little.
  if (ends[1] - ends[0] > (event.pointerType === "mouse" ? 1 : 6)) zoom(chart, ...ends);
});
on("pointercancel", ".chart", () => (dragFrom = null));
on("pointerleave", ".chart", (event, chart) => event.target === chart && event.pointerType === "mouse" && hideReadout());
on("focusout", ".chart", hideReadout);
on("keydown", ".chart", (event, chart) => {
  const shown = readout.tip.parentNode === chart, from = shown ? shownTip : Infinity;
  const index = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: Infinity }[event.key];
  if (event.key === "Escape") hideReadout();
  if (event.key === "Enter" && shown && chart.dataset.zoom) {
    const [left, right] = tipsOf(chart)[shownTip];
    zoom(chart, Math.max(left - 5, 0), Math.min(right + 5, 100));
  }
  if (index === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  showTip(chart, index);
});

function zoom(chart, left, right) {
  const from = Number(chart.dataset.from), span = Number(chart.dataset.to) - from;
  const iso = (seconds) => new Date(1000 * seconds).toISOString().replace(".000", "");
  const ends = { from: iso(Math.floor(from + (span * left) / 100)), to: iso(Math.ceil(from + (span * right) / 100)) };
  location.assign(`${chart.dataset.zoom}&${new URLSearchParams(ends)}`);
}
