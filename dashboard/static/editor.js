// The link form's rules and splits.
"use strict";

const rules = $("#rules");
const destination = $("#long_url");
let added = 0;

const letters = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
// Of all pairs of letters, those that name a country today, and not a union or a test.
const countries = letters
  .flatMap((first) => letters.map((second) => first + second))
  .filter((code) => new Intl.Locale(`und-${code}`).region === code && !/^(E[AUZ]|UN|QO|X[AB]|ZZ|AC|C[PQ]|DG|IC|TA)$/.test(code))
  .map((code) => [displayName("region", code), code])
  .filter(([name, code]) => name !== code)
  .sort(([a], [b]) => a.localeCompare(b));
for (const picker of [...$$("[data-countries], #try_country"), $("[data-countries]", $("#blank-rule").content)]) {
  picker.append(...countries.map(([name, code]) => new Option(name, code)));
}
$("#zones").append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));

on("change", "[data-countries]", (picker) => {
  const input = $("input", picker.parentElement);
  input.value = [input.value.trim().replace(/,$/, ""), picker.value].filter(Boolean).join(", ");
  picker.value = "";
  showAudiences();
});

function showAudiences() {
  for (const box of $$(".conditions", rules)) {
    const parts = $$("input:checked, input:not([type=checkbox], [list])", box)
      .filter((input) => input.value)
      .map(({ name, value }) => {
        if (name.endsWith(".after")) return `from ${value.replace("T", " ")}`;
        return name.endsWith(".before") ? `until ${value.replace("T", " ")}` : value;
      });
    $("[data-audience]", box).textContent = parts.length ? `Only for: ${parts.join(" · ")}` : "For everyone";
  }
  $("#unreached").hidden = !$$("[data-audience]", rules).some((words) => words.textContent === "For everyone");
}
on("input", ".conditions", showAudiences);
showAudiences();

function showShares() {
  for (const arms of $$(".arms", rules)) {
    const weights = $$(".weight input", arms).map((input) => Number(input.value) || 1);
    const whole = weights.reduce((a, b) => a + b, 0);
    $$("[data-share]", arms).forEach((share, place) => {
      share.textContent = `· ${Math.round((100 * weights[place]) / whole)}%`;
    });
  }
}

function blank(selector, prefix) {
  const copy = $(selector, $("#blank-rule").content).cloneNode(true);
  for (const element of $$("*", copy)) {
    for (const attribute of element.attributes) attribute.value = attribute.value.replace(/^NEW\./, prefix);
  }
  return copy;
}

function addArm(rule) {
  const arm = blank(".arm", $("[name=rule]", rule).value);
  $(".arms", rule).append(arm);
  $("input", arm).focus();
}

function addRule() {
  return rules.appendChild(blank(".rule", `n${added++}.`));
}

const actions = {
  "add-rule"() {
    // Behind one that is for everyone, it would never apply.
    const last = $$(".rule", rules).find((each) => $("[data-audience]", each).textContent === "For everyone" && $(".arm + .arm", each));
    const rule = rules.insertBefore(addRule(), last ?? null);
    $(".conditions", rule).open = true;
    $(".conditions input", rule).focus();
  },
  "add-split"() {
    const rule = addRule();
    $(".arm input", rule).value = destination.value;
    addArm(rule);
  },
  "add-arm": addArm,
  "remove-arm"(rule, button) {
    button.closest(".arm").remove();
    $("[data-do=add-arm]", rule).focus();
  },
  "remove-rule"(rule) {
    rule.remove();
    $("[data-do=add-rule]").focus();
  },
  // The neighbour moves, so that the button keeps the focus.
  raise: (rule) => rule.previousElementSibling && rule.after(rule.previousElementSibling),
  lower: (rule) => rule.nextElementSibling && rule.before(rule.nextElementSibling),
};
on("click", "[data-do]", (button) => {
  actions[button.dataset.do](button.closest(".rule"), button);
  showShares();
  showAudiences();
});
on("input", ".weight", showShares);
showShares();

on("click", "#try", async () => {
  const page = await post("/links/try", new FormData($("#editor")));
  if (page) swap([$("#trial", page)]);
});
on("keydown", "#trying input", (_, event) => event.key === "Enter" && (event.preventDefault(), $("#try").click()));

function showCard() {
  const [title, description, image] = ["title", "description", "image_url"].map((name) => $(`[name="card.${name}"]`).value.trim());
  const own = image.match(/\/\.well-known\/images\/([0-9a-f]{32})$/);
  $(".social b").textContent = title || "No title";
  $(".social figcaption .hint").textContent = description;
  $(".social [data-elsewhere]").hidden = !image || own;
  $(".social img").hidden = !own;
  if (own) $(".social img").src = `/images/${own[1]}?workspace=${encodeURIComponent(workspace)}`;
}
on("input", "[name^='card.']", showCard);
showCard();

// A browser cannot point at a wrong field inside a closed section.
document.addEventListener("invalid", (event) => {
  for (const section of $$("details")) if (section.contains(event.target)) section.open = true;
}, true);
