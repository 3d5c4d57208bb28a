// The link form's UTM tags and presets.
"use strict";

const tagFields = $$("[data-utm]");

// As text, since URL and URLSearchParams would respell the rest of a destination.
const partsOf = (text) => text.trim().match(/^([^?#]*)\??([^#]*)(.*)$/s).slice(1);
let typedBefore = partsOf(destination.value);

function write(target, fields) {
  const [path, query, fragment] = partsOf(target.value);
  const known = new URLSearchParams(query);
  const pairs = query ? query.split("&") : [];
  const differing = fields.filter(({ id, value }) => (known.get(id) ?? "") !== value.trim());
  if (!path || !differing.length) return;
  for (const { id, value } of differing) {
    const place = pairs.findIndex((pair) => pair.split("=")[0] === id);
    pairs.splice(place < 0 ? pairs.length : place, 1, ...(value.trim() ? [`${id}=${encodeURIComponent(value.trim())}`] : []));
  }
  target.value = path + (pairs.length ? `?${pairs.join("&")}` : "") + fragment;
}

function writeAll(fields) {
  for (const target of [destination, ...$$(".arm .grow input", rules)]) write(target, fields);
  typedBefore = partsOf(destination.value);
}

/** A tag that is taken out of the same address goes. A new address gets those that it lacks. */
function read() {
  const parts = partsOf(destination.value);
  const [now, before] = [parts, typedBefore].map(([, query]) => new URLSearchParams(query));
  for (const field of tagFields) {
    if (now.has(field.id) || (before.has(field.id) && parts[0] === typedBefore[0])) field.value = now.get(field.id) ?? "";
  }
  typedBefore = parts;
}

on("input", "#long_url", read);
on("input", "[data-utm]", (field) => writeAll([field]));
on("change", "#long_url, .arm .grow input", (target) => {
  const own = new URLSearchParams(partsOf(target.value)[1]);
  write(target, tagFields.filter(({ id, value }) => value && !own.has(id)));
  typedBefore = partsOf(destination.value);
});
read();

on("change", "#presets", (select) => {
  const { dataset } = select.selectedOptions[0];
  if (!select.value) return;
  for (const field of tagFields) field.value = dataset[field.id];
  writeAll(tagFields);
  select.value = "";
});
on("click", "#save-preset", async () => {
  const values = Object.fromEntries(tagFields.map(({ id, value }) => [id, value.trim()]));
  const page = await post("/presets", { ...values, name: $("#preset-name").value });
  if (page) $("#preset-said").textContent = ($("main .empty p", page) ?? page.body).textContent;
});
on("keydown", "#preset-name", (_, event) => event.key === "Enter" && (event.preventDefault(), $("#save-preset").click()));
