// Shows the phrases that marker.js found. It leaves the page's elements, layout and clicks alone.
// Phrases are drawn as highlights, and the pointer is matched against their places on the screen.

const CONTROLS = "a[href],button,summary,[role=button],[role=link],[role=menuitem],[role=tab]";
const FIELDS = "input,select,textarea,label,[contenteditable]";
const LONG_PRESS_MS = 450;
const LEAVING_MS = 300;
const SCROLL_KEYS = { ArrowDown: 40, ArrowUp: -40, PageDown: 200, PageUp: -200 };
const MARK = `text-decoration: underline dotted 2px; text-underline-offset: .2em;
  background-color: #8882;`;
const BOX = `
  all: initial; display: block; box-sizing: border-box; overflow: auto; overscroll-behavior: contain;
  max-width: min(416px, 100vw - 16px); max-height: 45vh; padding: 10px 13px;
  font: medium/1.4 system-ui, sans-serif; white-space: pre-line; overflow-wrap: anywhere;
  color: #111; background: #fff; pointer-events: inherit;
  border: 1px solid #555; border-radius: 6px; box-shadow: 0 2px 10px #0004;`;

// Glossary text only ever becomes textContent, so markup in it is shown, not run.
function element(name, textContent = "", properties = {}) {
  return Object.assign(document.createElement(name), { textContent }, properties);
}

// An important inline style is the only one that no rule of the page can overrule.
function insist(target, styles) {
  for (const [name, value] of Object.entries(styles)) {
    target.style.setProperty(name, value, "important");
  }
}

// A constructed sheet needs no exception from a content security policy.
function adopt(root, css) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
}

// What the site's own style sheets declare for a class. Those from other origins cannot be read.
function ownStyle(selector) {
  const declared = (sheet) => {
    try {
      return [...sheet.cssRules].filter((rule) => rule.selectorText === selector);
    } catch {
      return [];
    }
  };
  return [...document.styleSheets].flatMap(declared).map((rule) => rule.style.cssText).join("");
}

// The box with the explanations. It lies in the top layer, and clicks go through it.
class Tip {
  // The phrases that it explains, and whether the keyboard's focus holds it open.
  shown = null;
  #host = element("nextpoll-tip", "", { id: "nextpoll-tip", popover: "manual" });
  #box = element("div", "", { dir: "auto" });
  #leaving = 0;

  constructor() {
    const root = this.#host.attachShadow({ mode: "open" });
    adopt(root, `[role] { ${BOX} ${ownStyle(".nextpoll-tip")} } div div + div { margin-top: .5em }`);
    this.#box.setAttribute("role", "tooltip");
    root.append(this.#box);
    insist(this.#host, { all: "initial", position: "fixed", "z-index": "2147483647" });
  }

  get isLong() {
    return this.#box.scrollHeight > this.#box.clientHeight + 1;
  }

  show(phrases, { byFocus = false, byTouch = false } = {}) {
    this.stay();
    if (this.shown?.phrases[0] === phrases[0] && !byFocus) return;
    this.hide();
    this.shown = { phrases, byFocus };
    for (const { phrase, explanation } of new Set(phrases.flatMap((each) => [...each.entries]))) {
      this.#box.appendChild(element("div")).append(element("strong", phrase), `: ${explanation}`);
    }
    // Outside a modal dialog, everything is inert.
    (phrases[0].parent.closest("dialog") ?? document.documentElement).append(this.#host);
    this.#host.showPopover?.();
    // A finger can scroll only what it can touch.
    insist(this.#host, { "pointer-events": byTouch && this.isLong ? "auto" : "none" });
    this.place();
  }

  place() {
    if (!this.shown) return;
    const { left, top, bottom, width } = this.shown.phrases[0].rectangle();
    if (!width) return this.hide();
    insist(this.#host, { left: "0", top: "0" });
    const box = this.#host.getBoundingClientRect();
    const fitsBelow = bottom + box.height + 4 <= innerHeight;
    const furthest = document.documentElement.clientWidth - box.width - 8;
    insist(this.#host, {
      top: `${Math.max(0, fitsBelow ? bottom + 4 : top - box.height - 4)}px`,
      left: `${Math.max(8, Math.min(left, furthest))}px`,
    });
  }

  covers(event) {
    return this.shown && contains(this.#host.getBoundingClientRect(), event);
  }

  // Returns whether it moved, so that the page scrolls on once the text has reached its end.
  scroll(pixels) {
    const before = this.#box.scrollTop;
    this.#box.scrollTop += pixels;
    return this.#box.scrollTop !== before;
  }

  stay() {
    clearTimeout(this.#leaving);
    this.#leaving = 0;
  }

  // The pointer gets time to cross the gap between a phrase and its explanation.
  hideSoon() {
    if (this.shown && !this.shown.byFocus) this.#leaving ||= setTimeout(() => this.hide(), LEAVING_MS);
  }

  hide() {
    this.stay();
    this.shown = null;
    this.#box.replaceChildren();
    this.#host.remove();
  }
}

function contains({ left, right, top, bottom }, { clientX: x, clientY: y }) {
  return left <= x && x <= right && top <= y && y <= bottom;
}

// A stretch of text with its glossary entries. It has one range for each text node that it covers.
class Phrase {
  constructor(ranges, entries) {
    Object.assign(this, { ranges, entries, parent: ranges[0].startContainer.parentElement });
  }

  rectangles() {
    return this.ranges.flatMap((range) => [...range.getClientRects()]).filter((each) => each.width);
  }

  rectangle() {
    return this.rectangles()[0] ?? new DOMRect();
  }
}

function draw(phrases) {
  const ranges = phrases.flatMap((phrase) => phrase.ranges);
  const style = MARK + ownStyle(".nextpoll-phrase");
  if (window.Highlight) {
    const highlight = new Highlight();
    ranges.forEach((range) => highlight.add(range));
    CSS.highlights.set("nextpoll-phrase", highlight);
    const focused = "background-color: #ffe680; color: #111;";
    adopt(document, `::highlight(nextpoll-phrase) {${style}} ::highlight(nextpoll-focus) {${focused}}`);
    return;
  }
  // An older browser needs an element, which would break up the text of a flex or grid container.
  adopt(document, `nextpoll-phrase {${style}}`);
  const isFlowing = (range) => {
    let parent = range.startContainer.parentElement;
    while (getComputedStyle(parent).display === "contents") parent = parent.parentElement;
    return !/flex|grid|box/.test(getComputedStyle(parent).display);
  };
  for (const range of ranges.filter(isFlowing).reverse()) {
    const wrapper = element("nextpoll-phrase");
    insist(wrapper, { display: "inline", margin: "0", padding: "0", border: "0", font: "inherit" });
    range.surroundContents(wrapper);
    range.selectNodeContents(wrapper.firstChild);
  }
}

function followPointer(phrases, tip) {
  const byElement = new Map();
  for (const phrase of phrases) {
    for (const { startContainer } of phrase.ranges) {
      const parent = startContainer.parentElement;
      if (!byElement.has(parent)) byElement.set(parent, []);
      byElement.get(parent).push(phrase);
    }
  }
  // A button may take the events of what is inside it.
  const under = (event) => {
    const control = event.target.closest?.(CONTROLS);
    const elements = [event.target, ...(control?.querySelectorAll("*") ?? [])];
    const nearby = elements.flatMap((each) => byElement.get(each) ?? []);
    return nearby.find((phrase) => phrase.rectangles().some((each) => contains(each, event)));
  };
  const isOnTip = (event) => tip.covers(event) && !event.target.closest?.(`${CONTROLS},${FIELDS}`);
  const listen = (type, handle) => addEventListener(type, handle, { capture: true });
  let press = null;

  listen("pointermove", (event) => {
    if (event.pointerType === "touch") return;
    if (isOnTip(event)) return tip.stay();
    const phrase = !event.buttons && under(event);
    if (phrase) tip.show([phrase]);
    else tip.hideSoon();
  });
  listen("pointerdown", (event) => {
    clearTimeout(press?.timer);
    press = null;
    if (event.target.localName === "nextpoll-tip") return;
    const phrase = under(event);
    if (!phrase) return tip.hide();
    if (event.pointerType === "mouse") return;
    // A tap on a link must follow it, so there it takes a long press.
    const held = (press = { phrase, isLong: false });
    held.timer = setTimeout(() => {
      held.isLong = true;
      tip.show([phrase], { byTouch: true });
    }, LONG_PRESS_MS);
  });
  listen("pointerup", () => {
    clearTimeout(press?.timer);
    if (press) tip.show([press.phrase], { byTouch: true });
  });
  listen("pointercancel", () => {
    clearTimeout(press?.timer);
    if (!press?.isLong) press = null;
  });
  listen("contextmenu", (event) => {
    if (!press?.phrase.parent.closest(CONTROLS)) return;
    event.preventDefault();
    press.isLong = true;
    tip.show([press.phrase], { byTouch: true });
  });
  listen("click", (event) => {
    if (press?.isLong && event.detail) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
    press = null;
  });
  const turnWheel = (event) => {
    const isOurs = tip.shown && (tip.covers(event) || under(event) === tip.shown.phrases[0]);
    if (isOurs && tip.scroll(event.deltaY * (event.deltaMode ? 20 : 1))) event.preventDefault();
  };
  addEventListener("wheel", turnWheel, { passive: false });
}

// A link or button explains its phrases when it has the focus. Every other phrase becomes a tab
// stop, but only for the moment in which Tab moves the focus, and for as long as it holds it.
function followKeyboard(phrases, tip) {
  const byTarget = new Map();
  const stops = new Map();
  for (const phrase of phrases) {
    const target = phrase.parent.closest(CONTROLS) ?? element("nextpoll-stop", "", { tabIndex: 0 });
    byTarget.set(target, [...(byTarget.get(target) ?? []), phrase]);
    if (target.localName !== "nextpoll-stop") continue;
    stops.set(target, phrase);
    target.setAttribute("role", "button");
    target.setAttribute("aria-label", phrase.ranges.join(""));
    insist(target, { all: "initial", position: "fixed", top: "0", width: "1px", height: "1px" });
  }
  const removeStops = (but) => stops.forEach((_, stop) => stop !== but && stop.remove());
  const addStops = () => {
    // From the last, so that each comes before the later ones in the same text node.
    const placed = new Map();
    for (const [stop, phrase] of [...stops].reverse()) {
      const node = phrase.ranges[0].startContainer;
      if (stop !== document.activeElement) (placed.get(node) ?? node).before(stop);
      placed.set(node, stop);
    }
    setTimeout(() => removeStops(document.activeElement));
  };
  let undescribe = () => {};

  addEventListener("focusin", ({ target }) => {
    removeStops(target);
    const explained = byTarget.get(target);
    if (!explained || !target.matches(":focus-visible")) return;
    if (stops.has(target)) bringIntoView(explained[0]);
    tip.show(explained, { byFocus: true });
    const before = target.getAttribute("aria-describedby");
    target.setAttribute("aria-describedby", `${before ?? ""} nextpoll-tip`.trim());
    undescribe = () =>
      before === null
        ? target.removeAttribute("aria-describedby")
        : target.setAttribute("aria-describedby", before);
  });
  addEventListener("focusout", () => {
    undescribe();
    undescribe = () => {};
    CSS.highlights?.delete("nextpoll-focus");
    if (tip.shown?.byFocus) tip.hide();
    setTimeout(() => removeStops(document.activeElement));
  });
  const press = (event) => {
    const { key, target } = event;
    if (key === "Tab") addStops();
    else if (key === "Escape") tip.hide();
    else if (tip.shown?.byFocus && key in SCROLL_KEYS && tip.scroll(SCROLL_KEYS[key])) {
      event.preventDefault();
    } else if (stops.has(target) && (key === "Enter" || key === " ")) {
      event.preventDefault();
      if (tip.shown) tip.hide();
      else tip.show(byTarget.get(target), { byFocus: true });
    }
  };
  addEventListener("keydown", press, { capture: true });
}

function bringIntoView(phrase) {
  if (window.Highlight) CSS.highlights.set("nextpoll-focus", new Highlight(...phrase.ranges));
  phrase.parent.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const { top, bottom } = phrase.rectangle();
  if (top < 0 || bottom > innerHeight) scrollBy({ top: top - innerHeight / 3, behavior: "instant" });
}

function overlay(phrases) {
  const tip = new Tip();
  draw(phrases);
  followPointer(phrases, tip);
  followKeyboard(phrases, tip);
  addEventListener("scroll", () => tip.place(), { capture: true, passive: true });
  addEventListener("resize", () => tip.place());
}
