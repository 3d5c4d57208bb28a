// The SQL console. A query runs in place, and what was typed outlasts Back, a reload and a sign-in.
"use strict";

const DRAFT = "hopcount sql";
const area = $("#query");
let running = new AbortController();

function offerDraft() {
  const draft = sessionStorage.getItem(DRAFT);
  $("#draft").hidden = !draft || draft === area.value;
}

async function run() {
  running.abort();
  const { signal } = (running = new AbortController());
  history.replaceState({ query: area.value, ran: true }, "");
  $("#answer").classList.add("stale");
  const page = await post("/sql", new FormData(area.form), signal);
  if (signal.aborted) return;
  $("#answer").classList.remove("stale");
  if (!page) return;
  if (!$("#answer", page)) return refuse($("main .empty p", page)?.textContent ?? "Hopcount did not answer. Try again.");
  swap([$("#answer", page)]);
  area.ariaInvalid = $("#query-error") ? "true" : null;
  $("#answer").scrollIntoView({ block: $("#answer").offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

function show(state) {
  area.value = state.query;
  $("#answer").replaceChildren();
  offerDraft();
  if (state.ran) run();
}

on("input", "#query", () => {
  sessionStorage.setItem(DRAFT, area.value);
  history.replaceState({ query: area.value }, "");
  offerDraft();
});
on("click", "[data-query], #draft", (chip) => {
  history.pushState({ query: chip.dataset.query ?? sessionStorage.getItem(DRAFT) }, "");
  show(history.state);
  if ($("#name")) $("#name").value = chip.dataset.name ?? "";
});
area.form.addEventListener("submit", (event) => event.submitter?.name || (event.preventDefault(), run()));
on("keydown", "#query", (_, event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run());
on("keydown", "#name", (input, event) => event.key === "Enter" && (event.preventDefault(), input.form.requestSubmit($("[name=save]"))));
addEventListener("popstate", () => history.state && show(history.state));

if (area.dataset.sent === undefined) show(history.state ?? { query: sessionStorage.getItem(DRAFT) ?? area.value });
history.replaceState({ query: area.value, ...history.state }, "");
