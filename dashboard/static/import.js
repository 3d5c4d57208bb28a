// The import page. It sends the file for a preview, and again once that is confirmed.
"use strict";

const form = $("#import");
const progress = $("#progress");
let isUploading = false;

addEventListener("beforeunload", (event) => isUploading && event.preventDefault());

async function watchJobs() {
  const page = await fetchPart("/import", "#jobs");
  if (page) swap([$("#jobs", page)]);
  if (!page || $("#jobs[data-again]")) setTimeout(watchJobs, 1000);
}
if ($("#jobs[data-again]")) watchJobs();

function showProgress(words, share) {
  $("span", progress).textContent = words;
  if (share) $("progress", progress).value = share;
  else $("progress", progress).removeAttribute("value");
}

/** The answer is JSON Lines: steps, and then the summary as HTML. */
async function summaryOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      if (line.summary) return line.summary;
      if (line.stage === "fetching") showProgress(`Fetching link ${line.done.toLocaleString()}`);
      else showProgress(line.stage === "checking" ? "Checking" : "Reading", line.done / line.total);
    }
  }
  throw new Error("The answer was cut short");
}

async function send(dryRun) {
  const token = progress.hidden && (await freshToken());
  if (!token || !progress.hidden) return;
  const { service, url, key, ...chosen } = Object.fromEntries(new FormData(form));
  const file = service ? null : $("#file").files[0];
  const options = Object.entries({ ...chosen, name: file?.name }).filter(([, value]) => value);
  isUploading = !dryRun;
  const parse = (html) => new DOMParser().parseFromString(html, "text/html");
  let failure = "It could not be sent, or the answer was cut short. Try again: no link is made twice.";
  progress.hidden = false;
  showProgress("Sending");
  $("#outcome").replaceChildren();
  for (const input of form.elements) input.disabled = true;
  try {
    const response = await fetch(`/import${file ? "" : "/service"}?${new URLSearchParams([...options, ["dry_run", dryRun]])}`, {
      method: "POST",
      body: file ?? JSON.stringify({ service, url: url.trim(), key: key.trim() }),
      headers: { ...partHeaders, "Hopcount-Progress": "true", "Hopcount-Token": token },
    });
    isUploading = false;
    if (response.ok) {
      swap(parse(await summaryOf(response)).body.children);
      failure = null;
    } else {
      failure = $(".empty p", parse(await response.text())).textContent;
    }
  } catch (error) {
    console.warn(error);
  }
  if (failure) {
    const message = Object.assign(document.createElement("p"), { className: "error", role: "alert" });
    message.textContent = failure;
    $(file ? "#file-problem" : "#url-problem").replaceChildren(message);
  }
  progress.hidden = true;
  isUploading = false;
  if (!dryRun) watchJobs();
  for (const input of form.elements) {
    input.disabled = false;
    input.ariaInvalid = input.id && $(`#${input.id}-problem .error`) ? "true" : null;
  }
  ($("[aria-invalid]", form) ?? $("#outcome")).focus();
}

function showOrigin() {
  const isFile = !$("#service").value;
  $("#from-file").hidden = !isFile;
  $("#from-service").hidden = isFile;
  $("#file").required = isFile;
  $("#key").required = !isFile;
}
on("change", "#service", showOrigin);
addEventListener("pageshow", showOrigin);

on("submit", "#import", (_, event) => {
  event.preventDefault();
  send(true);
});
on("click", "#confirm", () => send(false));
on("click", "[data-adds]", (button) => {
  const input = form.elements[button.dataset.adds];
  input.value = [input.value, button.value].filter(Boolean).join(",");
  send(true);
});
// A preview holds only for the file and the options that it was made with.
on("input", "#import", () => $("#outcome").replaceChildren());
