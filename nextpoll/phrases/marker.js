// Finds a page's hard phrases, for overlay.js to show and explain. Part of nextpoll (MIT).
((settings) => {
  "use strict";

  const EDGE = "\x01";
  const LETTER = new RegExp(`^(?!${settings.unspaced})${settings.letter}`, "u");
  const INVISIBLE = new RegExp(settings.invisible, "gu");
  const TRACKING = new RegExp(settings.tracking, "i");
  const LEFT_ALONE = "textarea,select,svg,math,[contenteditable],[data-nextpoll-skip]";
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
    const canonical = document.querySelector("link[rel=canonical][href]")?.href;
    const isUsable = /^https?:\/\/[\w.-]+(:\d{1,5})?\//.test(canonical ?? "");
    const urls = [new URL(location.href), new URL(isUsable ? canonical : location.href)];
    const ids = [...urls.map((url) => pageId(url, url.search.slice(1))), pageId(urls[0], "")];
    for (const id of new Set(ids)) {
      const index = await fetch(new URL(`pages/${id}.json`, folder), { credentials: "omit" })
        .then((response) => response.ok && response.json())
        .catch(() => null);
      if (index?.phrases) return index.phrases.filter((entry) => entry.explanation);
    }
    return [];
  }

  // The page's text, one line per block, and where in it each text node starts.
  function readPage() {
    const nodes = [];
    let text = "";
    const read = (node) => {
      if (node.nodeType === Node.TEXT_NODE) {
        nodes.push({ node, start: text.length, end: text.length + node.length });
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

  // Gives each stretch one range for each of its text nodes.
  function phrasesOf(nodes, stretches) {
    let first = 0;
    return stretches.map(({ start, end, entries }) => {
      const ranges = [];
      while (nodes[first].end <= start) first++;
      for (let at = first; nodes[at]?.start < end; at++) {
        const range = new Range();
        range.setStart(nodes[at].node, Math.max(start - nodes[at].start, 0));
        range.setEnd(nodes[at].node, Math.min(end, nodes[at].end) - nodes[at].start);
        ranges.push(range);
      }
      return new Phrase(ranges, entries);
    });
  }

  /* OVERLAY */

  async function start() {
    const entries = await loadEntries();
    if (entries.length) {
      const { text, nodes } = readPage();
      overlay(phrasesOf(nodes, findStretches(text, entries)));
    }
    document.documentElement.dataset.nextpoll = "ready";
  }

  if (document.readyState === "loading") addEventListener("DOMContentLoaded", start);
  else start();
})(SETTINGS);
