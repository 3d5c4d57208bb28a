// What every page does: copying, menus, dialogs, and parts that load after the page.
"use strict";

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const on = (type, selector, handle) =>
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });

const RETRY_MS = 4000;
const RESEND_MS = 20000;
const failing = new Set();

document.cookie = `hopcount_tz=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

const { workspace, several } = document.body.dataset;
const partHeaders = { "Hopcount-Part": "1", "Hopcount-Workspace": encodeURIComponent(workspace ?? "") };

/** An address that a colleague can be sent. */
function shareable(url) {
  const address = new URL(url, location);
  address.searchParams.delete("done"); // It should not say "saved" again.
  if (several !== undefined) address.searchParams.set("workspace", workspace);
  return address;
}
// After a form, this also keeps a reload from sending it again.
if (shareable(location).href !== location.href || $("[data-shown-once]")) {
  history.replaceState(null, "", shareable($("[data-shown-once]")?.dataset.shownOnce || location));
}

// The next page is in this tab's workspace, whatever another tab has switched to.
function keepWorkspace() {
  if (workspace) document.cookie = `hopcount_workspace=${encodeURIComponent(workspace)}; path=/; max-age=31536000; samesite=lax`;
}
keepWorkspace();
for (const type of ["pointerdown", "click", "keydown", "focus"]) addEventListener(type, keepWorkspace, true);

function displayName(type, code) {
  try {
    return new Intl.DisplayNames("en", { type }).of(code);
  } catch {
    return code; // Visitors choose their own language header.
  }
}

/** The server's answer as a document, or null if that does not hold what is `wanted`. */
async function fetchPart(url, wanted, signal) {
  try {
    const response = await fetch(url, { headers: partHeaders, signal });
    if ([401, 404].includes(response.status)) location.reload();
    const part = new DOMParser().parseFromString(await response.text(), "text/html");
    if ($(wanted, part)) {
      failing.delete(wanted);
      $("#offline").hidden = failing.size === 0;
      return part;
    }
  } catch {
    // The network or the server is down.
  }
  if (signal?.aborted) return null;
  failing.add(wanted);
  $("#offline").hidden = false;
  return null;
}

/** Puts each element where the page has one of the same id. The focus stays where it was. */
function swap(elements) {
  const focused = document.activeElement.id;
  for (const element of [...elements]) {
    const old = element?.id && document.getElementById(element.id);
    if (old && !old.isEqualNode(element)) old.replaceWith(element);
  }
  if (focused && document.activeElement === document.body) {
    document.getElementById(focused)?.focus({ preventScroll: true });
  }
}

async function loadCounts() {
  const list = $("[data-load]");
  if (!list) return;
  const part = await fetchPart(list.dataset.load, ".count");
  const failed = !part || $("[data-again]", part);
  if (part) swap(part.body.children);
  if (failed) setTimeout(() => list.isConnected && loadCounts(), RETRY_MS);
}
loadCounts();

let searching;
function search(form) {
  searching?.abort();
  const { signal } = (searching = new AbortController());
  const filled = [...new FormData(form)].filter(([, value]) => value);
  const url = `/?${new URLSearchParams(filled)}`;
  setTimeout(async () => {
    const page = await fetchPart(url, "#results", signal);
    if (signal.aborted) return;
    if (!page) return location.assign(url);
    history.replaceState(null, "", shareable(url));
    swap([$("#results", page)]);
    loadCounts();
  }, 150);
}
on("input", "[data-submits]", search);

on("click", "[data-copy]", async (button) => {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(button.dataset.copy);
  } else {
    // Browsers offer the clipboard only over HTTPS and on loopback.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", button.dataset.copy);
      event.preventDefault();
    };
    document.addEventListener("copy", fill, { once: true });
    document.execCommand("copy");
  }
  button.classList.add("copied");
  $("#announcer").textContent = "Copied";
  setTimeout(() => {
    button.classList.remove("copied");
    $("#announcer").textContent = "";
  }, 1500);
});

on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
on("submit", "[data-confirm]", (form, event) => confirm(form.dataset.confirm) || event.preventDefault());
// A second click would drop the answer to the first, which may hold a secret that is shown once.
on("submit", "form[method=post]:not([data-repeatable])", (form, event) => {
  if (event.defaultPrevented) return;
  if (performance.now() - (form.sentAt ?? -Infinity) < RESEND_MS) return event.preventDefault();
  form.sentAt = performance.now();
});
addEventListener("pageshow", () => $$("form").forEach((form) => delete form.sentAt));
on("keydown", "[data-runs]", (area, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) area.form.requestSubmit();
});

for (const type of ["click", "focusin"]) {
  document.addEventListener(type, (event) => {
    // A click on a popup's padding focuses whatever holds the menu.
    if (type === "focusin" && event.target.tabIndex < 0) return;
    for (const menu of $$(".menu[open]")) menu.open = menu.contains(event.target);
  });
}
on("keydown", ".menu[open]", (menu, event) => {
  if (event.key !== "Escape") return;
  menu.open = false;
  $("summary", menu).focus();
});

$("[aria-invalid], .error[tabindex]")?.focus();
