"""The overlay on ordinary sites: nothing moves, everything works, and each phrase is explained."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from nextpoll.phrases.delivery import marker_script, page_index
from nextpoll.phrases.glossary import GlossaryEntry
from tests.support.firefox import firefox
from tests.support.http import Response, Server
from tests.support.sites import HTML, serve_folder

pytestmark = pytest.mark.browser

WORDS = ["overdraft", "sort code", "annuity", "escrow", "lien", "equity", "bond", "yield", "gilt"]
ENTRIES = [GlossaryEntry(word, f"About {word}.") for word in WORDS[:-1]]
ENTRIES.append(GlossaryEntry("gilt", "About gilt." + "\nAnd more." * 80))
SITE = """<!doctype html><meta name=viewport content="width=device-width"><style>
  *, div, span { margin: 0; padding: 0; border: 0; font: inherit; background: none }
  body { background: #111; font: 16px/1.5 serif; padding: 8px }
  body, div, a { color: #eee !important }
  span { display: block } p > :first-child { padding-left: 30px } * + * { margin-top: 6px }
  .flex { display: flex; justify-content: space-between } .grid { display: grid; gap: 9px }
  input { display: block; width: 90% } nav ul { display: none } nav:hover ul { display: block }
  .nextpoll-tip { border-radius: 1px }
</style>
<div class=flex>Apply for an overdraft today</div>
<form onsubmit="events.push('submit'); return false">
  <label for=code>Your sort code</label><input id=code>
  <label><input type=checkbox id=box style="width: auto"> An annuity</label>
  <button class=grid>Open an escrow account</button>
</form>
<p>No <b>hidden</b> fees. <a href="#linked">A lien or <b>equity</b></a></p>
<p>Or buy a gilt, <b>now</b>.</p>
<button id=open onclick="document.querySelector('dialog').showModal()">More</button>
<dialog><p>What a bond is.</p><form method=dialog><button id=close>Close</button></form></dialog>
<nav>Menu<ul><li><a href="#menu">Our yield</a></ul></nav>
<script>events = []; onerror = onunhandledrejection = () => events.push("error")</script>"""

# The place of every element, and of every character of the page's text.
LAYOUT = """() => {
  const places = [...document.body.querySelectorAll(":not(script, nextpoll-stop)")];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const boxes = places.map((each) => each.getBoundingClientRect());
  for (const range = new Range(); walker.nextNode() && boxes.length < places.length + 3000; ) {
    for (const { index } of walker.currentNode.data.matchAll(/\\S/g)) {
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + 1);
      boxes.push(range.getBoundingClientRect());
    }
  }
  return boxes.flatMap((box) =>
    box.width ? [box.x + scrollX, box.y + scrollY, box.width, box.height] : []);
}"""
MIDDLE_OF = """(word) => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const range = new Range(), at = walker.currentNode.data.search(new RegExp(`\\\\b${word}\\\\b`));
    if (at < 0) continue;
    range.setStart(walker.currentNode, at);
    range.setEnd(walker.currentNode, at + 2);
    if (!range.getClientRects().length) continue;
    walker.currentNode.parentElement.scrollIntoView({ block: "nearest" });
    const box = range.getClientRects()[0];
    return [box.x + box.width / 2, box.y + box.height / 2];
  }
}"""
TIP = "document.querySelector('nextpoll-tip')?.shadowRoot.querySelector('[role=tooltip]')"
LOOK = f"""() => {{
  const style = getComputedStyle({TIP});
  return [style.color, style.backgroundColor, style.borderRadius];
}}"""
ADD_SCRIPT = """() => {
  document.head.appendChild(document.createElement("script")).src = "/phrases/marker.js";
}"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def engine(request, browser, tmp_path_factory):
    if request.param == "chromium":
        yield browser
        return
    found = shutil.which("firefox-esr") or shutil.which("firefox")
    if not found:
        pytest.skip("needs Firefox on PATH")
    with firefox(found, tmp_path_factory.mktemp("firefox")) as driven:
        yield driven


@contextmanager
def opened(browser, server, path="/", entries=ENTRIES, before="", **device):
    """A page with the overlay, and the page's layout from before the script ran."""
    index = page_index("", [(entry, ()) for entry in entries]) if entries else None
    others = server.respond

    def respond(request):
        if request.path == "/phrases/marker.js":
            return Response(
                marker_script(server.url, []), headers={"Content-Type": "text/javascript"}
            )
        return index and Response(index) if request.path.endswith(".json") else others(request)

    server.respond = respond
    context = browser.new_context(viewport={"width": 400, "height": 700}, **device)
    try:
        page = context.new_page()
        page.goto(server.url + path)
        layout = page.evaluate(LAYOUT)
        page.evaluate(f"() => {{ {before} }}")
        page.evaluate(ADD_SCRIPT)
        page.wait_for_function("document.documentElement.dataset.nextpoll")
        yield page, layout
    finally:
        context.close()


@pytest.fixture
def site():
    with Server(lambda _: Response(SITE, headers=HTML)) as server:
        yield server


def explanation(page):
    return page.evaluate(f"{TIP}?.textContent ?? ''")


def of(page, selector, what):
    return page.evaluate(f"document.querySelector('{selector}').{what}")


def has_moved(page, layout):
    now = page.evaluate(LAYOUT)
    return len(now) != len(layout) or max(abs(a - b) for a, b in zip(now, layout, strict=True)) > 1


@pytest.mark.parametrize("before", ["", "delete window.Highlight"], ids=["highlights", "fallback"])
def test_the_mouse_explains_each_phrase_and_clicks_work_as_before(engine, site, before):
    with opened(engine, site, before=before) as (page, layout):
        assert before or not has_moved(page, layout)
        assert of(page, ".flex", "innerText") == "Apply for an overdraft today"
        for word in ["lien", "equity", "escrow", "annuity", "overdraft", "sort code"]:
            page.mouse.move(399, 699)
            page.wait_for_function(f"!{TIP}")
            page.mouse.move(*page.evaluate(MIDDLE_OF, word))
            assert explanation(page) == f"{word}: About {word}."
        style = page.evaluate(LOOK)
        assert style == ["rgb(17, 17, 17)", "rgb(255, 255, 255)", "1px"]

        x, y = page.evaluate(MIDDLE_OF, "sort code")
        page.mouse.move(x, y + 28, steps=4)
        page.mouse.click(x, y + 28)
        page.keyboard.type("12-34")
        for word in ("annuity", "escrow", "equity"):
            page.mouse.click(*page.evaluate(MIDDLE_OF, word))
        assert (of(page, "#code", "value"), of(page, "#box", "checked")) == ("12-34", True)
        assert (page.evaluate("events"), page.evaluate("location.hash")) == (["submit"], "#linked")

        page.mouse.move(*page.evaluate(MIDDLE_OF, "Menu"))
        page.mouse.move(*page.evaluate(MIDDLE_OF, "yield"))
        assert explanation(page) == "yield: About yield."
        page.mouse.click(*page.evaluate(MIDDLE_OF, "More"))
        page.mouse.move(*page.evaluate(MIDDLE_OF, "bond"))
        assert explanation(page) == "bond: About bond."
        assert page.evaluate(
            "document.querySelector('dialog nextpoll-tip').matches(':popover-open')"
        )
        page.mouse.click(*page.evaluate(MIDDLE_OF, "Close"))
        assert not of(page, "dialog", "open")


def test_the_keyboard_reaches_each_phrase_in_the_pages_own_order(engine, site):
    def tab(key="Tab"):
        page.keyboard.press(key)
        words = [word for word in WORDS if f"About {word}." in explanation(page)]
        return " ".join(words) or page.evaluate("document.activeElement.id")

    with opened(engine, site) as (page, layout):
        order = [
            "overdraft",
            "sort code",
            "code",
            "box",
            "annuity",
            "escrow",
            "lien equity",
            "gilt",
        ]
        assert [tab() for _ in order] == order
        page.keyboard.press("ArrowDown")
        assert page.evaluate(f"[{TIP}.scrollTop > 0, scrollY]") == [True, 0]
        assert [tab("Shift+Tab") for _ in range(3)] == ["lien equity", "escrow", "annuity"]
        page.keyboard.press("Space")
        assert (explanation(page), of(page, "#box", "checked")) == ("", False)

        of(page, "#open", "focus()")
        page.wait_for_function("!document.querySelector('nextpoll-stop')")
        assert not has_moved(page, layout)
        page.keyboard.press("Enter")
        assert tab("Shift+Tab") == "bond"


def test_a_finger_gets_each_explanation_and_every_control(browser, site):
    with opened(browser, site, has_touch=True, is_mobile=True) as (page, _):
        touch = page.context.new_cdp_session(page)

        def long_press(x, y):
            touch.send(
                "Input.dispatchTouchEvent",
                {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]},
            )
            page.wait_for_function(f"{TIP}?.textContent.includes('lien')")
            touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        for word in ("escrow", "annuity", "overdraft"):
            page.touchscreen.tap(*page.evaluate(MIDDLE_OF, word))
            assert explanation(page) == f"{word}: About {word}."
        assert (page.evaluate("events"), of(page, "#box", "checked")) == (["submit"], True)
        long_press(*page.evaluate(MIDDLE_OF, "lien"))
        page.touchscreen.tap(*page.evaluate(MIDDLE_OF, "overdraft"))
        assert page.evaluate("location.hash") == ""
        page.touchscreen.tap(*page.evaluate(MIDDLE_OF, "lien"))
        page.wait_for_url("**/#linked")


def test_an_index_that_cannot_be_fetched_leaves_the_page_alone(engine, site):
    with opened(engine, site, entries=None) as (page, layout):
        assert page.evaluate("events") == [] and not has_moved(page, layout)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("doc/postgresql-doc-15/html/tutorial-fk.html", ["foreign keys", "referential integrity"]),
        ("debian-reference/pr01.de.html", ["Debian", "Linux"]),
    ],
)
def test_on_a_real_manual(engine, path, words):
    if not Path("/usr/share", path).exists():  # Some systems install no manuals even when asked.
        pytest.skip("needs Debian's postgresql-doc-15 and debian-reference-de")
    entries = [GlossaryEntry(word, f"About {word}.") for word in words]
    with (
        serve_folder(Path("/usr/share", path).parent) as server,
        opened(engine, server, f"/{Path(path).name}", entries) as (page, layout),
    ):
        assert not has_moved(page, layout)
        seen = set()
        for _ in range(40):
            page.keyboard.press("Tab")
            seen.update(word for word in words if f"About {word}." in explanation(page))
        assert seen == set(words)
        page.mouse.click(1, 1)
        page.mouse.move(*page.evaluate(MIDDLE_OF, words[1]))
        assert f"About {words[1]}." in explanation(page)
        assert not has_moved(page, layout)
