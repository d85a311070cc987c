import html
import random
import re
import subprocess

import pytest
import requests

from tests.support.collection import rows
from tests.support.crawls import by_url, exported
from tests.support.sites import serve_pages
from tests.support.topics import gated_magazine, magazine, run_round
from warehouse.focus import questions
from warehouse.focus.topics import topic_named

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


@pytest.fixture
def site(workspace):
    """A topic with several questions waiting, whose site stays up for further rounds."""
    made = magazine(size=40, mixed=12)
    with serve_pages(made.html) as server:
        run_round(workspace, made.seeds(server.url, count=4))
        yield server


def waiting(workspace):
    with workspace.database.read() as connection:
        return questions.waiting_questions(connection, topic_named(connection, "default").key)


def form_values(text, form):
    inside = re.search(rf"<form[^>]*{form}.*?</form>", text, re.DOTALL)[0]
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', inside))


@pytest.mark.postgres
@pytest.mark.parametrize("seed", range(2))
def test_the_export_always_agrees_with_a_simple_model(workspace, web, site, seed):
    """The model is a list of answers. Each remembers how its page stood before it."""
    draw, topic, answers = random.Random(seed), f"{web}/topics/default", []
    urls = dict(rows(workspace, "SELECT number, url FROM crawl_urls"))

    def export():
        found = exported(workspace, "relevance")
        return {r["url"]: (r["relevant"], r["probability"], r["decided_by"]) for r in found}

    first = export()
    judged = [n for n, url in urls.items() if first.get(url, ())[2:] == ("model",)][:3]
    for _ in range(60):
        said = {number: answer for number, answer, *_ in answers}
        action = draw.choices(["answer", "correct", "undo", "restart"], [4, 4, 5, 1])[0]
        if action == "restart":
            run_round(workspace)
            urls = dict(rows(workspace, "SELECT number, url FROM crawl_urls"))
        elif action == "undo" and answers:
            values = form_values(requests.get(topic).text, "undo")
            for _ in range(draw.randint(1, 2)):
                requests.post(f"{topic}/undo", values).raise_for_status()
            number, answer, before, was_waiting = answers.pop()
            if answer != "skip":
                assert export()[urls[number]] == before
            assert not was_waiting or waiting(workspace)[0] == number
        elif action != "undo":
            number = draw.choice((action == "answer" and waiting(workspace)) or [*said, *judged])
            answer = draw.choice(["yes", "no", "skip"])
            if number not in said or answer not in (said[number], "skip"):
                answers.append(
                    (number, answer, export()[urls[number]], number in waiting(workspace))
                )
            for _ in range(draw.randint(1, 2)):
                requests.post(f"{topic}/answer", {"page": number, "answer": answer})

        said = {urls[number]: answer for number, answer, *_ in answers}
        by_user = {url: row[0] for url, row in export().items() if row[2] == "user"}
        assert by_user == {url: a == "yes" for url, a in said.items() if a != "skip"}
        assert said.keys().isdisjoint(map(urls.get, waiting(workspace)))


def answers_in(workspace):
    return dict(rows(workspace, "SELECT number, relevant FROM topic_answers"))


@pytest.mark.browser
def test_a_double_click_answers_once_and_two_tabs_lose_nothing(workspace, web, site, page):
    first, second, *_ = waiting(workspace)
    other = page.context.new_page()
    for tab in (other, page):
        tab.goto(f"{web}/topics/default")
    box = page.get_by_role("button", name="Yes").bounding_box()

    page.clock.set_fixed_time(1000)
    with page.expect_navigation():
        page.mouse.click(box["x"] + 9, box["y"] + 9)
    page.clock.set_fixed_time(1000.3)
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    with other.expect_navigation():  # It still shows the first question.
        other.keyboard.press("s")
    assert answers_in(workspace) == {first: True}

    page.clock.set_fixed_time(1002)
    with page.expect_navigation():
        page.get_by_role("button", name="No n").click()
    with other.expect_navigation():
        other.keyboard.press("y")
    assert answers_in(workspace) == {first: True, second: True}
    for tab in (page, other, other):  # The first tab's last answer is no longer the latest.
        with tab.expect_navigation():
            tab.keyboard.press("u")
    assert answers_in(workspace) == {first: True}
    assert waiting(workspace)[0] == second


@pytest.mark.browser
def test_a_correction_shows_the_verdict_and_leads_back_to_the_list(workspace, web, site, page):
    page.goto(f"{web}/topics/default/pages?relevant=false&start=5")
    page.locator("#row-3 a").click()
    assert "irrelevant, by the model" in page.inner_text("#verdict")
    with page.expect_navigation():
        page.keyboard.press("y")
    assert page.url.endswith("/pages?relevant=false&start=5#row-3")
    assert list(answers_in(workspace).values()) == [True]
    with page.expect_navigation():
        page.keyboard.press("u")
    assert "irrelevant, by the model" in page.inner_text("#verdict")
