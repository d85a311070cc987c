import json
import re
import urllib.error
import urllib.request
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from nextpoll.phrases.glossary import Case, GlossaryEntry
from tests.support.phrases import index, marks
from tests.support.sites import html, serve_folder, serve_pages
from warehouse.phrases.files import export_site
from warehouse.phrases.sites import site_named

MARKUP = "<b>bold</b> <img src=x onerror='document.title=1'>"
ENTRIES = [
    GlossaryEntry("Büchse der Pandora", f"Quelle allen Übels. {MARKUP}"),
    GlossaryEntry("Pandora", "Eine Frau der Sage.", forms=("Pandoras",)),
    GlossaryEntry("straße", "Ein Weg.", Case.INSENSITIVE),
    GlossaryEntry("foreign key", "A reference."),
    GlossaryEntry("Weg", "Ein Pfad."),
    GlossaryEntry("Occam's razor", "Prefer the simple."),
    GlossaryEntry("数据库", "A database."),
    GlossaryEntry("unexplained", ""),
    GlossaryEntry("absent", "On no page."),
]
ARTICLE = """<meta charset=utf-8><h1>Article</h1>
<p>Die Bu\u0308chse&nbsp;<b>der</b>
   Pan&shy;dora steht in der STRASSE, nicht weg oder am Wegrand. 这是数据库系统 unexplained
<p>foreign<p>key, but two foreign keys. <a href="/">Occam’s razor</a>
<p hidden>Weg</p><script>"Weg"</script><textarea>Pandora</textarea>"""
PATH = "/größe/a b.html?z=1&a=ü"


def get(url, **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, headers=headers))
    except urllib.error.HTTPError as error:
        return error


@pytest.fixture
def site(workspace, web):
    script = f'<script src="{web}/phrases/default/marker.js" defer></script>'

    def page(request):
        return (
            html("Home", PATH, head="<meta charset=utf-8>")
            if request.path == "/"
            else ARTICLE + script
        )

    with serve_pages({"/robots.txt": ""}, otherwise=page) as server:
        index(workspace, server.url, ENTRIES, discover="links", lemmas="en")
        yield server.url


@pytest.mark.postgres
def test_index_is_cacheable_json_for_the_registered_origin(site, web):
    url = f"{web}/phrases/default/index.json?url={quote(site + PATH, safe='')}"

    answer = get(url, Origin=site)

    found = {entry["phrase"]: entry for entry in json.load(answer)["phrases"]}
    assert set(found) == {entry.phrase for entry in ENTRIES} - {"Weg", "absent"}
    assert found["foreign key"]["spellings"] == ["foreign key", "foreign keys"]
    assert answer.headers["Access-Control-Allow-Origin"] == site
    assert "max-age" in answer.headers["Cache-Control"]
    assert answer.headers["Vary"] == "Origin"
    assert get(url, **{"If-None-Match": answer.headers["ETag"]}).status == 304
    assert "Access-Control-Allow-Origin" not in get(url, Origin="http://other.test").headers
    assert json.load(get(f"{web}/phrases/default/index.json?url=/"))["phrases"] == []
    for missing in ("default/index.json?url=/nowhere", "default/pages/%00.json", "%00/marker.js"):
        assert get(f"{web}/phrases/{missing}").status == 404
    assert quote("größe") in get(f"{web}/phrases/default?q=PANDORA").read().decode()


@pytest.mark.postgres
@pytest.mark.parametrize("typed", ["pandoras", " BÜCHSE  der\u00a0Pandora"])
def test_lookup_takes_any_form_and_spacing(site, web, cli, typed):
    assert quote("größe") in cli("lookup", typed).out
    shown = get(f"{web}/phrases/default?q={quote(typed)}").read().decode()
    assert "No such entry" not in shown and quote("größe") in shown


@pytest.mark.browser
def test_phrases_are_marked_and_explained_by_keyboard_and_pointer(site, page):
    page.goto(f"{site}{PATH}&utm_source=mail&YCLID=1&_ga=2#top")

    assert marks(page) == [
        *("Bu\u0308chse\u00a0", "der", "\n   Pan\u00addora"),
        *("STRASSE", "数据库", "foreign keys", "Occam’s razor"),
    ]
    tip = page.get_by_role("tooltip")
    assert tip.count() == 0
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_have_accessible_description(re.compile("Quelle allen"))
    assert f"Quelle allen Übels. {MARKUP}" in tip.inner_text()
    assert "Pandora: Eine Frau der Sage." in tip.inner_text()
    assert tip.locator("b, img").count() == 0
    page.keyboard.press("Escape")
    assert tip.count() == 0
    page.keyboard.press("Enter")
    assert tip.count() == 1
    page.get_by_role("link").focus()
    assert tip.inner_text() == "Occam's razor: Prefer the simple."
    assert page.locator("a [tabindex]").count() == 0


@pytest.mark.browser
def test_owner_can_go_from_the_site_to_the_pages_with_a_phrase(site, web, page):
    page.goto(f"{web}/phrases")
    page.get_by_role("link", name="default").click()
    page.get_by_role("link", name="Büchse der Pandora").click()

    assert page.locator("#pages + ul a").inner_text().startswith(site)
    assert MARKUP in page.locator("table").inner_text()


@pytest.mark.browser
def test_static_export_serves_another_host_with_no_app(workspace, tmp_path, page):
    www = tmp_path / "www"
    www.mkdir()
    script = "<script src=/phrases/marker.js></script>"
    (www / "index.html").write_text(html("Der Weg", "old.html", head=script))
    (www / "old.html").write_text(html("Pandora"))

    def export():
        with workspace.database.read() as connection:
            export_site(connection, site_named(connection, "default"), www / "phrases")
        return len(list((www / "phrases/pages").iterdir()))

    with serve_folder(www) as staging:
        index(workspace, staging.url, ENTRIES)
        assert export() == 2
        (www / "old.html").unlink()
        (www / "phrases/pages/mine.json").touch()
        index(workspace, staging.url, ENTRIES)
        assert export() == 2
    with serve_folder(www, host="127.0.0.2") as live:
        page.goto(f"{live.url}/index.html?unknown=1")

        assert marks(page) == ["Weg"]
