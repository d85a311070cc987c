// Loads a story's branches in place. Without this script, the same links open them as pages.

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
  // A parent that is on the page needs no new one.
  const parent = event.target.closest("a.parent");
  if (parent && document.querySelector(parent.hash)) parent.href = parent.hash;
});

tree.addEventListener(
  "toggle",
  ({ target }) => {
    const link = target.querySelector(":scope > ul > li > a.more:not(.button)");
    if (target.open && link) load(link);
  },
  true, // This event does not bubble.
);
