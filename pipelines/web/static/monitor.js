// Keeps the parts of a page that are marked data-live current. All else works without this script.

const SECONDS = 4;
const live = document.getElementById("live");

// Changes only what differs, so that focus, scrolling and ticked boxes stay as they are.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const named = child.id && [...old.children].find((each) => each.id === child.id);
    const kept = named || (!child.id && place && !place.id && place.nodeName === child.nodeName && place);
    // Moving a node would take its focus, so what stands before it gives way instead.
    while (named && place !== named && !place.id) place = removed(place);
    if (kept === place && kept) place = place.nextSibling;
    else old.insertBefore(kept || child, place);
    if (kept) morph(kept, child);
  }
  while (place) place = removed(place);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function isInUse() {
  return !getSelection().isCollapsed || document.querySelector("[data-live] :checked");
}

async function refresh() {
  const started = performance.now();
  if (live.ariaPressed === "true" && !document.hidden && !isInUse()) {
    const options = { headers: { "X-Refresh": "true", Accept: "text/html" }, signal: AbortSignal.timeout(60_000) };
    const [status, html] = await fetch(location.href, options)
      .then(async (response) => [response.status, await response.text()])
      .catch(() => [503, ""]);
    document.getElementById("offline").hidden = status < 500;
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const part of isInUse() ? [] : document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh) morph(part, fresh);
    }
  }
  // A page that is slow to make is asked for less often.
  setTimeout(refresh, Math.min(Math.max(SECONDS * 1000, 10 * (performance.now() - started)), 30_000));
}

if (live && document.querySelector("[data-live]")) {
  live.hidden = false;
  live.onclick = () => (live.ariaPressed = String(live.ariaPressed !== "true"));
  setTimeout(refresh, SECONDS * 1000);
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "tick-all") for (const box of target.form.querySelectorAll("[name=key]")) box.checked = target.checked;
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else if (event.target.dataset.busy) event.submitter.textContent = event.target.dataset.busy;
});

// "/" goes to the search field, and "j" and "k" to the next and the previous row.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll(".posts > li, .feeds tbody tr")];
  const step = { j: 1, k: -1 }[event.key];
  const row = step && rows[rows.findIndex((each) => each.contains(event.target)) + step];
  const target = event.key === "/" ? document.querySelector("[type=search]") : row?.querySelector("a");
  if (target) {
    event.preventDefault();
    target.focus();
  }
});
