// The report: its parts, the live count, filters, tabs and tooltips.
"use strict";

const LIVE_MS = 1500;
const REFRESH_MS = 5000;
const LONGEST_PAUSE_MS = 15000;
const base = $("#controls").dataset.base;
const chosenTabs = new Set();
let loading = new AbortController();
let refreshesOwed = 0;
let nextRefresh = Infinity;

const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function selectTab(tab) {
  for (const each of tab.parentElement.children) {
    each.setAttribute("aria-selected", each === tab);
    each.tabIndex = each === tab ? 0 : -1;
    document.getElementById(each.getAttribute("aria-controls")).hidden = each !== tab;
    chosenTabs.delete(each.id);
  }
  chosenTabs.add(tab.id);
}

function dress() {
  for (const each of $$("[data-country]")) each.textContent = displayName("region", each.dataset.country);
  for (const each of $$("[data-language]")) each.textContent = displayName("language", each.dataset.language);
  for (const tab of $$("[role=tab]")) if (chosenTabs.has(tab.id)) selectTab(tab);
}

/** A quiet load leaves alone a part that the reader is pointing at or moving through. */
async function loadParts(quietly) {
  const { signal } = loading;
  const began = performance.now();
  nextRefresh = Infinity;
  await Promise.all(
    ["overview", "breakdowns"].map(async (name) => {
      const part = await fetchPart(`${base}/${name}${location.search}`, `#${name}`, signal);
      if (signal.aborted) return;
      const busy = quietly && $(`#${name} :is(a:hover, .chart:hover, :focus-visible:not([id]))`);
      if (busy || !part || $("[data-again]", part)) refreshesOwed ||= 1;
      if (busy || !part) return;
      const scrolled = quietly ? $$(`#${name} .list`).map((list) => [list.id, list.scrollTop]) : [];
      swap(part.body.children);
      dress();
      for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo(0, top);
    }),
  );
  // A report that is dear to make is made seldom.
  const now = performance.now();
  const pause = Math.min(Math.max(REFRESH_MS, 10 * (now - began)), LONGEST_PAUSE_MS);
  if (!signal.aborted) nextRefresh = now + pause;
}

async function loadLive() {
  if (!$("#live")) return (refreshesOwed ||= 1);
  const state = () => [$("#live").dataset.hits, $("#notices").textContent].join();
  const before = $("#live .ghost") ? null : state();
  const part = await fetchPart(`${base}/live`, "#live");
  if (part) swap(part.body.children);
  else $("#live .pulse")?.remove();
  // Twice, as the history may be a moment behind the live count.
  if (before && before !== state()) refreshesOwed = 2;
  if ($("#live").dataset.tracked) refreshesOwed ||= 1; // A sale moves no live count.
}

async function keepUp() {
  if (!document.hidden) {
    await loadLive();
    if (performance.now() > nextRefresh && refreshesOwed) {
      refreshesOwed -= 1;
      loadParts(true);
    }
  }
  setTimeout(keepUp, LIVE_MS);
}

async function showAddress() {
  loading.abort();
  const { signal } = (loading = new AbortController());
  for (const part of $$("#overview, #breakdowns")) part.classList.add("stale");
  loadParts(false);
  const page = await fetchPart(location.href, "#controls", signal);
  if (signal.aborted) return;
  if (!page) return location.reload();
  swap([$("#controls", page), $("#scope", page)]);
  dress();
}

on("click", "main a", (anchor, event) => {
  const url = new URL(anchor.getAttribute("href"), location);
  if (url.origin !== location.origin || url.pathname !== base) return;
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", shareable(url));
  if (!anchor.id) $("#controls").focus({ preventScroll: true });
  showAddress();
});
addEventListener("popstate", showAddress);

on("click", "[role=tab]", selectTab);
on("keydown", "[role=tab]", (tab, event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step) return;
  const tabs = [...tab.parentElement.children];
  const next = tabs.at((tabs.indexOf(tab) + step) % tabs.length);
  selectTab(next);
  next.focus();
});

function showTip(box, x, y, lines) {
  const tip = $(".tip", box);
  tip.replaceChildren(
    ...lines.map(([className, textContent]) => Object.assign(document.createElement("p"), { className, textContent })),
  );
  box.classList.add("pointed");
  const left = x > box.clientWidth / 2 ? x - tip.offsetWidth - 14 : x + 14;
  tip.style.translate = `${Math.max(-40, left)}px ${y}px`;
}

function showPoint(chart, place) {
  const points = (chart.points ??= JSON.parse(chart.dataset.points));
  chart.place = Math.max(0, Math.min(points.length - 1, place(points.length - 1)));
  const point = points[chart.place];
  const [line, dot] = $$(".cursor", chart);
  for (const name of ["x1", "x2"]) line.setAttribute(name, `${point.x}%`);
  dot.setAttribute("cx", `${point.x}%`);
  dot.setAttribute("cy", `${point.y}%`);
  const lines = [
    ["hint", point.when],
    ["key", `${counted(point.clicks, "click")}, ${counted(point.visitors, "visitor")}`],
  ];
  if (point.revenue) lines.push(["", [counted(point.conversions, "conversion"), ...point.revenue].join(", ")]);
  if (point.then) lines.push(["hint", point.then], ["key previous", counted(point.before, "click")]);
  showTip(chart, (chart.clientWidth * point.x) / 100, 8, lines);
}

for (const type of ["pointermove", "pointerdown"]) {
  on(type, ".chart", (chart, event) => {
    const { left, width } = chart.getBoundingClientRect();
    showPoint(chart, (last) => Math.round(((event.clientX - left) / width) * last));
  });
}
on("keydown", ".chart", (chart, event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (!step) return;
  event.preventDefault();
  showPoint(chart, (last) => (chart.place ?? last + 1) + step);
});
on("pointermove", "[data-place]", (country, event) => {
  const map = country.closest(".map");
  const { left, top } = map.getBoundingClientRect();
  showTip(map, event.clientX - left, event.clientY - top, [
    ["hint", displayName("region", country.dataset.place)],
    ["key", counted(Number(country.dataset.clicks), "click")],
  ]);
});
for (const type of ["pointerout", "focusout"]) {
  on(type, ".pointed", (box, event) => event.pointerType === "touch" || box.classList.remove("pointed"));
}

dress();
keepUp();
loadParts(false);
