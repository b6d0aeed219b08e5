// Which view shows. The address holds all of that, so that any view can be linked to.

const filter = /** @type {HTMLInputElement} */ (byID("filter"));

/** The list as it was left, so that coming back finds the same groups open and the same line in focus. */
let list = { typed: "", element: drawList(""), focus: /** @type {HTMLElement | null} */ (null) };

function show() {
  const place = new URLSearchParams(location.hash.slice(1));
  const typed = place.get("filter") ?? "";
  const key = place.get("request");
  const found = byKey.get(key ?? "");
  if (list.element.contains(document.activeElement)) list.focus = /** @type {HTMLElement} */ (document.activeElement);
  if (filter.value !== typed) filter.value = typed;
  if (found) {
    const waterfall = new Waterfall(found.request, found.latest, typed);
    byID("main").replaceChildren(waterfall.element);
    document.title = `${textOf(found.request.rows[0].name)} · rangebridge`;
    waterfall.start();
    return;
  }
  if (typed !== list.typed) list = { typed, element: drawList(typed), focus: null };
  byID("main").replaceChildren(key ? el("p", "notes", "The request in that link is not on this page.") : "", list.element);
  document.title = `${headline()} · rangebridge`;
  if (document.activeElement !== filter) list.focus?.focus();
}

/** @param {number} by how many lines of the list to move the focus */
function moveInList(by) {
  const lines = /** @type {HTMLElement[]} */ ([...list.element.querySelectorAll("summary, [open] a, [open] button:not([hidden])")]);
  const at = lines.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  (lines[at + by] ?? (by < 0 ? filter : null))?.focus();
}

filter.addEventListener("input", () => {
  const hash = hashOf({ filter: filter.value });
  history[list.element.isConnected ? "replaceState" : "pushState"](null, "", hash);
  show();
});

document.addEventListener("keydown", (event) => {
  const [typing, inList] = [event.target === filter, list.element.isConnected];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && !typing) filter.select();
  else if (event.key === "Enter" && typing && inList) list.element.querySelector("a")?.click();
  else if (event.key === "Escape" && !inList) location.hash = hashOf({ filter: filter.value });
  else if (event.key === "ArrowDown" && inList) moveInList(1);
  else if (event.key === "ArrowUp" && inList) moveInList(-1);
  else return;
  if (event.key === "/") filter.focus();
  event.preventDefault();
});

addEventListener("hashchange", show);
show();
