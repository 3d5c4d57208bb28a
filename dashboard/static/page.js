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
const PATIENCE_MS = 70000;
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
    const signals = [AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean);
    const response = await fetch(url, { headers: partHeaders, signal: AbortSignal.any(signals) });
    const part = new DOMParser().parseFromString(await response.text(), "text/html");
    if ($(wanted, part)) return showReach(wanted, true), part;
    if ([401, 404].includes(response.status)) location.reload();
  } catch {
    // The network or the server is down.
  }
  if (!signal?.aborted) showReach(wanted, false);
  return null;
}

function showReach(what, isReached) {
  failing[isReached ? "delete" : "add"](what);
  $("#offline").hidden = failing.size === 0;
}

function refuse(words) {
  $("#refused span").textContent = words;
  $("#refused").hidden = !words;
  if (words) $("#refused").scrollIntoView({ block: "nearest" });
}

/** Puts each element where the page has one of the same id. The focus stays where it was. */
function swap(elements) {
  const focused = document.activeElement;
  const within = focused.closest("[id]")?.id;
  for (const element of [...elements]) {
    const old = element?.id && document.getElementById(element.id);
    if (old && !old.isEqualNode(element)) old.replaceWith(element);
  }
  const place = within && document.activeElement !== focused && document.getElementById(within);
  if (!place) return;
  const twin = focused.id ? place : $$("a", place).find((anchor) => anchor.href === focused.href);
  twin?.focus({ preventScroll: true });
}

/** The token of the present session. If there is none, the page says why. */
async function freshToken() {
  const response = await fetch("/session", { headers: { "Hopcount-Part": "1" } }).catch(() => null);
  refuse(response?.ok || response?.status === 401 ? "" : "Hopcount cannot be reached, so nothing was sent. Try again.");
  if (response?.status === 401) $("#ended").showModal();
  return response?.ok ? response.text() : null;
}

/** Sends fields or a file without leaving the page. Gives the answer as a document, or null. */
async function post(url, content, signal) {
  const token = await freshToken();
  if (!token) return null;
  const body = content instanceof Blob ? content : new URLSearchParams(content);
  body.set?.("token", token);
  try {
    const response = await fetch(url, { method: "POST", body, signal, headers: { ...partHeaders, "Hopcount-Token": token } });
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    if (!signal?.aborted) refuse("Hopcount did not answer. Try again.");
    return null;
  }
}

on("change", "[data-uploads]", async (chooser) => {
  const { uploads, takes } = chooser.dataset;
  const [target, problem] = [uploads, `${uploads}-problem`].map((id) => document.getElementById(id));
  // Or the form could be sent without the image.
  chooser.setCustomValidity("Wait until the image is uploaded.");
  const page = chooser.files[0] && (await post("/images", chooser.files[0]));
  chooser.setCustomValidity("");
  const image = page && $("[data-url]", page);
  problem.textContent = page && !image ? $("main .empty p", page).textContent : "";
  if (!image) return (chooser.value = "");
  target.value = image.dataset[takes];
  target.dispatchEvent(new Event("input", { bubbles: true }));
});

on("input", "#qr-form", async (form) => {
  const url = `${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`;
  const asked = (form.asked = {});
  const response = await fetch(url, { headers: partHeaders });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (form.asked !== asked) return;
  $("#logo-problem").textContent = $("main .empty p", page)?.textContent ?? "";
  for (const button of $$("[name=format]", form)) button.disabled = !response.ok;
  if (response.ok) $(".qr").src = url;
});

function showChosen() {
  const ids = $$("[data-chosen]:checked").map((box) => box.value);
  if (!$("#chosen")) return;
  $("#chosen").hidden = !ids.length;
  $("#chosen").textContent = `Change the ${ids.length} selected…`;
  $("#chosen").href = `${$("#chosen").dataset.base}&ids=${ids.join()}`;
}
on("change", "[data-chosen]", showChosen);
addEventListener("pageshow", showChosen);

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
    if (!page) return setTimeout(() => signal.aborted || search(form), RETRY_MS);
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
on("submit", "form[method=post]:not([data-scripted])", async (form, event) => {
  if (event.defaultPrevented || form.isCleared) return;
  // A second click would drop the answer to the first, which may hold a secret that is shown once.
  const isRepeat = performance.now() - (form.sentAt ?? -Infinity) < RESEND_MS;
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  event.preventDefault();
  if (isRepeat || (question && !confirm(question))) return;
  form.sentAt = performance.now();
  if (workspace !== undefined && form.getAttribute("action") !== "/sign-out") {
    const token = await freshToken();
    if (!token) return delete form.sentAt;
    form.elements.token.value = token;
  }
  await new Promise((resolve) => setTimeout(resolve)); // A form cannot be sent from its own event.
  form.isCleared = true;
  form.requestSubmit(event.submitter);
  form.isCleared = false;
  if (event.submitter?.dataset.downloads !== undefined) delete form.sentAt;
});
addEventListener("pageshow", () => $$("form").forEach((form) => delete form.sentAt));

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
