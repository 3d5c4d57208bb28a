// The report: its parts, the live count, filters, tabs and tooltips.
"use strict";

const LIVE_MS = 1500;
const REFRESH_MS = 3000;
const LONGEST_PAUSE_MS = 15000;
const SETTINGS = ["range", "from", "to", "interval", "tz", "by", "of", "beside", "domain"];
const base = $("#controls").dataset.base;
const chosenTabs = new Set();
const parts = $$("#overview, #pair, #links, #breakdowns").map(({ id }) => ({ id, owed: 0, due: Infinity, took: 0 }));
let loading = new AbortController();
let released = Promise.resolve();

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

// What is swapped between a press and its release would never get the click.
addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(resolve, 50), { once: true });
    setTimeout(resolve, 1000);
  });
});

async function loadPart(part, quietly) {
  const { signal } = loading;
  const began = performance.now();
  part.due = Infinity;
  const page = await fetchPart(`${base}/${part.id}${location.search}`, `#${part.id}`, signal);
  await released;
  if (signal.aborted) return;
  // A report that is dear to make is made seldom. One slow answer may be only the network.
  const took = performance.now() - began;
  part.due = performance.now() + Math.min(Math.max(REFRESH_MS, 5 * Math.min(took, part.took)), LONGEST_PAUSE_MS);
  part.took = took;
  if (!page || $("[data-again]", page)) part.owed ||= 1;
  if (!page) return;
  const scrolled = quietly ? $$(`#${part.id} :is(.list, .scroll)`).map((each) => [each.id, each.scrollLeft, each.scrollTop]) : [];
  const pointed = quietly && $(`#${part.id} .chart.pointed`);
  swap(page.body.children);
  dress();
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  if (pointed && $(".chart")) showPoint($(".chart"), () => pointed.place);
}

/** How many more times the parts must be loaded. */
async function loadLive() {
  if (!$("#live")) return 1;
  const state = () => [$("#live").dataset.hits, $("#notices")?.textContent].join();
  const before = $("#live .ghost") ? null : state();
  const part = await fetchPart(`${base}/live`, "#live");
  if (part) swap(part.body.children);
  else $("#live .pulse")?.remove();
  // Twice, as the history may be a moment behind the live count.
  if (before && before !== state()) return 2;
  // Neither a sale nor another link's click moves the live count.
  return $("#live").dataset.tracked || new URLSearchParams(location.search).has("beside") ? 1 : 0;
}

async function keepUp() {
  if (!document.hidden) {
    const owed = await loadLive();
    if (failing.has("#controls")) loadControls();
    for (const part of parts) {
      part.owed = Math.max(part.owed, owed);
      if (!part.owed || performance.now() < part.due || $(`#${part.id}[hidden]:not(.stale)`)) continue;
      part.owed -= 1;
      loadPart(part, true);
    }
  }
  setTimeout(keepUp, LIVE_MS);
}

async function loadControls() {
  const { signal } = loading;
  const page = await fetchPart(location.href, "#controls", signal);
  await released;
  if (!page || signal.aborted) return;
  swap([$("#controls", page), $("#scope", page)]);
  dress();
}

function showAddress() {
  loading.abort();
  loading = new AbortController();
  refuse("");
  for (const part of parts) {
    $(`#${part.id}`).classList.add("stale");
    loadPart(part, false);
  }
  loadControls();
}

function go(url) {
  if (shareable(url).href === location.href) return;
  history.pushState(null, "", shareable(url));
  showAddress();
}

/** The present address, with what a link changes. Its part may still show an earlier one. */
function followed(anchor) {
  const [shown, wanted] = [anchor.closest("[data-view]")?.dataset.view ?? location, anchor.getAttribute("href")].map(
    (address) => new URL(address, location).searchParams,
  );
  const url = new URL(location);
  const now = url.searchParams;
  for (const [name, value] of shown) if (!wanted.has(name, value)) now.delete(name, SETTINGS.includes(name) ? undefined : value);
  for (const [name, value] of wanted) {
    if (!shown.has(name, value) && !now.has(name, value)) now[SETTINGS.includes(name) ? "set" : "append"](name, value);
  }
  return url;
}

on("click", "main a", (anchor, event) => {
  const url = new URL(anchor.getAttribute("href"), location);
  if (url.origin !== location.origin) return;
  if (url.pathname.endsWith(".csv")) anchor.search = location.search;
  if (url.pathname !== base || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (event.detail > 1) return; // The second click may fall on another bar.
  const next = followed(anchor);
  for (const menu of $$(".menu[open]")) menu.open = false;
  if (!anchor.id) $("#controls").focus({ preventScroll: true });
  go(next);
});
addEventListener("popstate", showAddress);

const CHANGES = {
  fields: (query, fields) => Object.entries(fields).forEach(([name, value]) => query.set(name, value)),
  days(query, fields) {
    for (const name of ["range", "interval"]) query.delete(name);
    const [from, to] = Object.values(fields).sort();
    CHANGES.fields(query, { from, to });
  },
  filter: (query, { dimension, relation, value }) => query.append(dimension + relation, value.trim()),
  pair: (query, { rows, columns }) => query.set("by", `${rows}:${columns}`),
};
on("submit", "[data-changes]", async (form, event) => {
  event.preventDefault();
  const url = new URL(location);
  CHANGES[form.dataset.changes](url.searchParams, Object.fromEntries(new FormData(form)));
  // What was typed may be refused, and must then stay out of the address.
  const response = await fetch(url, { headers: partHeaders }).catch(() => null);
  const page = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
  form.closest(".menu").open = false;
  if ([404, 422].includes(response?.status)) refuse($("main .empty p", page).textContent);
  else go(url);
});
on("change", "#zone", (select) => {
  const url = new URL(location);
  url.searchParams.set("tz", select.value);
  go(url);
});
on("focusin", "[list=values]", (input) => {
  const name = input.form.elements.dimension.value;
  const choices = $$(`[data-dimension=${name}] li > a:first-child`).map((bar) => [$("bdi", bar).textContent, new URL(bar.href).searchParams.get(name)]);
  $("#values").replaceChildren(...choices.filter(([, value]) => value).map((choice) => new Option(...choice)));
});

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
  const noun = "bots" in point ? "bot hit" : "click";
  const lines = [
    ["hint", point.when],
    ["key", counted(point.bots ?? point.clicks, noun) + ("bots" in point ? "" : `, ${counted(point.visitors, "visitor")}`)],
  ];
  if (point.revenue) lines.push(["", [counted(point.conversions, "conversion"), ...point.revenue].join(", ")]);
  if (point.then) lines.push(["hint", point.then], ["key previous", counted(point.before, noun)]);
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

// The address names the zone, so that whoever is sent it sees the same figures.
const address = new URL(location);
if (!address.searchParams.has("tz")) {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  address.searchParams.set("tz", $$("#zone option").some((option) => option.value === own) ? own : "UTC");
  history.replaceState(null, "", address);
  if ($("#zone").value !== address.searchParams.get("tz")) loadControls();
}
dress();
keepUp();
for (const part of parts) loadPart(part, false);
