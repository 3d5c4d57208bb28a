// Keeps a visitor's hop_id on this site until they sign up or pay. It sends nothing anywhere.
(() => {
  "use strict";
  const { domain, days = 90 } = document.currentScript?.dataset ?? {};
  const valid = (id) => (/^[\w-]{40}$/.test(id) ? id : null);
  const optedOut = navigator.globalPrivacyControl || navigator.doNotTrack === "1";
  const arrived = new URLSearchParams(location.search).get("hop_id");
  const kept = document.cookie.match(/(?:^|; )hop_id=([^;]*)/)?.[1];
  const id = optedOut ? null : (valid(arrived) ?? valid(kept));
  window.hopcount = { id };

  if (valid(arrived)) {
    const scope = (domain ? `; domain=${domain}` : "") + (location.protocol === "https:" ? "; secure" : "");
    if (id) document.cookie = `hop_id=${id}; path=/; max-age=${days * 86400}; samesite=lax${scope}`;
    // Or whoever is sent this address would pass for this visitor.
    const rest = location.search.slice(1).split("&").filter((pair) => !pair.startsWith("hop_id="));
    const address = new URL(location);
    address.search = rest.join("&");
    history.replaceState(history.state, "", address);
  }
  if (!id) return;

  function fill() {
    for (const input of document.querySelectorAll("input[name=hop_id]")) input.value = id;
    for (const link of document.querySelectorAll("a[data-hop-id]")) {
      const address = new URL(link.href);
      address.searchParams.set(link.dataset.hopId || "hop_id", id);
      link.href = address;
    }
  }
  fill();
  // Again before each use, for what the page has added since.
  for (const type of ["DOMContentLoaded", "pointerdown", "click", "focusin", "submit"]) {
    document.addEventListener(type, fill, true);
  }
})();
