// Loads a story's branches in place. Without this script, the same links open them as pages.

// Deeper than this there is no room left to indent, so the link opens its branch as a page.
const DEEPEST = 12;

function depthOf(element) {
  const above = element.parentElement.closest("details");
  return above ? 1 + depthOf(above) : 0;
}

async function load(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const address = new URL(link.href);
  address.searchParams.set("fragment", "true");
  try {
    const response = await fetch(address);
    if (!response.ok) throw new Error(response.statusText);
    const item = link.closest("li");
    item.insertAdjacentHTML("afterend", await response.text());
    if (document.activeElement === link && item.nextElementSibling) {
      item.nextElementSibling.tabIndex = -1;
      item.nextElementSibling.focus({ preventScroll: true });
    }
    item.remove();
  } catch {
    link.classList.remove("more");
    link.ariaBusy = null;
    link.textContent = "These posts could not be loaded. Open them as a page.";
  }
}

const tree = document.querySelector(".tree");

tree.addEventListener("click", (event) => {
  const link = event.target.closest("a.more.button");
  if (link && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    load(link);
  }
});

tree.addEventListener(
  "toggle",
  ({ target }) => {
    const link = target.querySelector(":scope > ul > li > a.more:not(.button)");
    if (target.open && link && depthOf(link) <= DEEPEST) load(link);
  },
  true, // This event does not bubble.
);
