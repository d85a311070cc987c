import html
import subprocess

import pytest
import requests

from tests.support.crawls import by_url
from tests.support.sites import serve_pages
from tests.support.topics import gated_magazine

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'


@pytest.mark.browser
def test_an_answer_in_the_browser_lets_the_crawl_go_on(workspace, web, page, spawn, tmp_path):
    made = gated_magazine()
    made.html["/w0"] = made.html["/w0"].replace("Wasps 0", MARKUP) + html.escape(MARKUP)

    def progress():
        return requests.get(f"{web}/topics/default/progress").json()

    with serve_pages(made.html) as server:
        relevant, irrelevant, _ = made.files(tmp_path, server.url)
        lists = ["--relevant", relevant, "--irrelevant", irrelevant]
        options = ["--delay", 0, "--tunnel", 0, "--ask", "web"]
        process = spawn("focus", *lists, *options, stderr=subprocess.PIPE)
        assert any("Questions wait" in line for line in process.stderr)
        page.goto(web)
        page.get_by_role("main").get_by_role("link", name="Topics").click()
        page.get_by_role("link", name="default").click()
        page.get_by_text("waiting for you").wait_for()
        page.reload()
        before = progress()

        assert page.locator(".preview h2").inner_text() == MARKUP
        assert MARKUP in page.locator(".preview p").last.inner_text()
        assert page.locator(".preview mark").count() > 0
        assert page.evaluate("window.ran") is None

        number = page.locator("form.answers [name=page]").input_value()
        forged = f"""<form method=post action="{web}/topics/default/answer">
            <input name=page value={number}><button name=answer value=no>Win</button></form>"""
        with serve_pages({"/": forged}) as other_origin:
            tab = page.context.new_page()
            tab.goto(other_origin.url)
            tab.get_by_role("button").click()
            tab.get_by_text("Another site may not post here").wait_for()
        assert progress()["answered"] == 0

        page.keyboard.press("y")
        page.locator("[data-progress=relevant]", has_text="22").wait_for()
        assert progress()["judged"] == before["judged"] + 11

    assert by_url(workspace, "relevance", "decided_by", under=server.url)["/w0"] == "user"
