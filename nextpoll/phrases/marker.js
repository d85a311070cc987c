// Marks a page's hard phrases and explains them on hover, focus or tap. Part of nextpoll (MIT).
((settings) => {
  "use strict";

  const EDGE = "\x01";
  const LETTER = new RegExp(`^(?!${settings.unspaced})${settings.letter}`, "u");
  const INVISIBLE = new RegExp(settings.invisible, "gu");
  const TRACKING = new RegExp(settings.tracking, "i");
  const LEFT_ALONE = "textarea,select,svg,math,[contenteditable],[data-nextpoll-skip]";
  const CONTROLS = "a[href],button,summary";
  const STYLE = `
    :where(.nextpoll-phrase) {
      text-decoration: underline dotted 2px; text-underline-offset: .2em; cursor: help;
    }
    :where(.nextpoll-tip) {
      position: fixed; z-index: 2147483647; box-sizing: border-box; overflow: auto;
      max-width: min(26rem, 100vw - 16px); max-height: 45vh; padding: .6rem .8rem;
      font: 1rem/1.4 system-ui, sans-serif; text-align: start; white-space: pre-line;
      overflow-wrap: anywhere; color: #111; background: #fff;
      border: 1px solid #555; border-radius: 6px; box-shadow: 0 2px 10px #0004;
    }
    :where(.nextpoll-tip > div + div) { margin-top: .5rem; }`;
  const folder = document.currentScript.src;

  // The same name as delivery.page_id gives.
  function pageId(url, query) {
    const host = settings.otherHosts.includes(url.host) ? url.host : "";
    const bytes = (text) =>
      text.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
    const path = bytes(url.pathname).replace(/(\/index\.html?|\/)$/, "");
    const pairs = query.split("&").filter((pair) => pair && !TRACKING.test(pair));
    const sorted = pairs.map((pair) => bytes(pair.replaceAll("+", " ")).replace(/=$/, "")).sort();
    let hash = 0xcbf29ce484222325n;
    for (const byte of `${host}${path}?${sorted.join("&")}`) {
      hash = BigInt.asUintN(64, (hash ^ BigInt(byte.charCodeAt(0))) * 0x100000001b3n);
    }
    return hash.toString(16).padStart(16, "0");
  }

  async function loadEntries() {
    const canonical = document.querySelector("link[rel=canonical][href]") ?? location;
    const urls = [new URL(location.href), new URL(canonical.href)];
    const ids = [...urls.map((url) => pageId(url, url.search.slice(1))), pageId(urls[0], "")];
    for (const id of new Set(ids)) {
      const response = await fetch(new URL(`pages/${id}.json`, folder), { credentials: "omit" });
      const index = response.ok && (await response.json().catch(() => null));
      if (index) return index.phrases.filter((entry) => entry.explanation);
    }
    return [];
  }

  // The page's text, one line per block, and where in it each text node starts.
  function readPage() {
    const nodes = [];
    let text = "";
    const read = (node) => {
      if (node.nodeType === Node.TEXT_NODE) {
        nodes.push({ node, start: text.length, end: text.length + node.length, pieces: [] });
        text += node.data.replaceAll("\n", " ");
      } else if (node.nodeType === Node.ELEMENT_NODE && !node.matches(settings.unseen)) {
        const border = node.matches(`${settings.blocks},${LEFT_ALONE}`) ? "\n" : "";
        text += node.localName === "br" ? " " : border;
        if (!node.matches(LEFT_ALONE)) node.childNodes.forEach(read);
        text += border;
      }
    };
    document.body.childNodes.forEach(read);
    return { text, nodes };
  }

  // Rewrites text as matching.py does, and notes where each character came from.
  function rewrite(source, ignoreCase) {
    const result = { text: "", starts: [], ends: [] };
    let inWord = false;
    let previous = "";
    const add = (text, start, end) => {
      result.text += previous = text;
      for (let count = text.length; count > 0; count--) {
        result.starts.push(start);
        result.ends.push(end);
      }
    };
    for (const { 0: cluster, index } of source.matchAll(/\P{M}\p{M}*/gu)) {
      let text = cluster.replace(INVISIBLE, "").replace(/[^\S\n]/, " ");
      if (!text || (text === " " && previous === " ")) continue;
      text = settings.plain[text] ?? text;
      if (LETTER.test(text) !== inWord) {
        inWord = !inWord;
        add(EDGE, index, index);
      }
      text = text.normalize("NFKC");
      if (ignoreCase) text = text.toLowerCase().toUpperCase().toLowerCase().replace("i\u0307", "i");
      add(text, index, index + cluster.length);
    }
    if (inWord) add(EDGE, source.length, source.length);
    return result;
  }

  // Stretches of the text in order. Entries that overlap share one, so that each is explained.
  function findStretches(source, entries) {
    const pages = [rewrite(source, false), rewrite(source, true)];
    const hits = [];
    for (const entry of entries) {
      const { text, starts, ends } = pages[entry.case_sensitive ? 0 : 1];
      for (const spelling of entry.spellings) {
        const wanted = rewrite(spelling, !entry.case_sensitive).text;
        if (!wanted) continue;
        for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + 1)) {
          hits.push({ start: starts[at], end: ends[at + wanted.length - 1], entry });
        }
      }
    }
    const stretches = [];
    for (const { start, end, entry } of hits.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (!(start < stretches.at(-1)?.end)) stretches.push({ start, end, entries: new Set() });
      const last = stretches.at(-1);
      last.end = Math.max(last.end, end);
      last.entries.add(entry);
    }
    return stretches;
  }

  // Wraps each stretch, in one span per text node, which leaves the page's own tags as they are.
  function wrap(nodes, stretches) {
    let first = 0;
    for (const stretch of stretches) {
      stretch.spans = [];
      while (nodes[first].end <= stretch.start) first++;
      for (let at = first; nodes[at]?.start < stretch.end; at++) {
        const span = element("span", "", { className: "nextpoll-phrase" });
        nodes[at].pieces.unshift({ stretch, span });
        stretch.spans.push(span);
      }
    }
    for (const { node, start, pieces } of nodes) {
      for (const { stretch, span } of pieces) {
        const range = new Range();
        range.setStart(node, Math.max(stretch.start - start, 0));
        range.setEnd(node, Math.min(stretch.end - start, node.length));
        range.surroundContents(span);
      }
    }
  }

  // Glossary text only ever becomes textContent, so markup in it is shown, not run.
  function element(name, textContent, properties) {
    return Object.assign(document.createElement(name), { textContent }, properties);
  }

  const tips = new Map();
  let shown = null;
  let leaving = 0;

  function tipFor(entries) {
    const key = JSON.stringify(entries.map((entry) => [entry.phrase, entry.explanation]));
    if (!tips.has(key)) {
      const id = `nextpoll-tip-${tips.size}`;
      const tip = element("div", "", { id, className: "nextpoll-tip", hidden: true });
      tip.setAttribute("role", "tooltip");
      for (const { phrase, explanation } of entries) {
        const line = tip.appendChild(element("div", ""));
        line.append(element("strong", phrase), `: ${explanation}`);
      }
      tip.addEventListener("mouseenter", () => clearTimeout(leaving));
      tip.addEventListener("mouseleave", hideSoon);
      tip.addEventListener("mousedown", (event) => event.preventDefault());
      tips.set(key, document.body.appendChild(tip));
    }
    return tips.get(key);
  }

  function show(tip, span) {
    hide();
    shown = { tip, span };
    tip.hidden = false;
    place();
  }

  function place() {
    if (!shown) return;
    const { tip, span } = shown;
    const { left, top, bottom } = span.getBoundingClientRect();
    tip.style.left = "0";
    const fitsBelow = bottom + tip.offsetHeight + 4 <= innerHeight;
    const furthest = document.documentElement.clientWidth - tip.offsetWidth - 8;
    tip.style.top = `${fitsBelow ? bottom + 4 : top - tip.offsetHeight - 4}px`;
    tip.style.left = `${Math.max(8, Math.min(left, furthest))}px`;
  }

  function hide() {
    clearTimeout(leaving);
    if (shown) shown.tip.hidden = true;
    shown = null;
  }

  // The pointer gets time to cross the gap between a phrase and its explanation.
  function hideSoon() {
    if (shown?.span !== document.activeElement) leaving = setTimeout(hide, 300);
  }

  function explain({ spans, entries }) {
    const tip = tipFor([...entries]);
    const [first] = spans;
    // A link or button is a tab stop already, and must not contain another.
    const control = first.closest(CONTROLS) ?? first;
    if (control === first) {
      first.tabIndex = 0;
      first.setAttribute("role", "button");
      first.addEventListener("keydown", (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        if (shown?.span === first) hide();
        else show(tip, first);
      });
    }
    const described = control.getAttribute("aria-describedby") ?? "";
    control.setAttribute("aria-describedby", `${described} ${tip.id}`.trim());
    control.addEventListener("focus", () => show(tip, first));
    control.addEventListener("blur", hide);
    for (const span of spans) {
      span.addEventListener("mouseenter", () => show(tip, span));
      span.addEventListener("click", () => show(tip, span));
      span.addEventListener("mouseleave", hideSoon);
    }
  }

  async function start() {
    const entries = await loadEntries();
    if (entries.length) {
      // A constructed sheet needs no exception from a content security policy.
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(STYLE);
      document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
      const { text, nodes } = readPage();
      const stretches = findStretches(text, entries);
      wrap(nodes, stretches);
      stretches.forEach(explain);
      addEventListener("keydown", (event) => event.key === "Escape" && hide());
      addEventListener("scroll", place, { capture: true, passive: true });
      addEventListener("resize", place);
    }
    document.documentElement.dataset.nextpoll = "ready";
  }

  if (document.readyState === "loading") addEventListener("DOMContentLoaded", start);
  else start();
})(SETTINGS);
