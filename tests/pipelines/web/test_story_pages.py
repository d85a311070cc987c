import pytest
from playwright.sync_api import expect

from nextpoll.posts import Post
from nextpoll.stories.stream import StreamPost
from tests.support.stories import START, import_posts, members, update
from warehouse.datasets import add_feed
from warehouse.feeds.removal import delete_feeds
from warehouse.posts import store_posts

pytestmark = pytest.mark.browser

DEPTH = 30


@pytest.mark.parametrize("beside", [0, 60])  # A large tree comes a level at a time.
def test_a_tree_thirty_levels_deep_is_read_on_a_phone(workspace, web, page, beside):
    words = "The water has reached the steps of the opera house, at level"
    posts = [
        StreamPost(str(n), START + n, f"{words} {n}.", reply_to=str(n - 1) if n else None)
        for n in range(DEPTH + 1)
    ]
    posts += [StreamPost(f"r{n}", START + 99, "Oh no", reply_to="4") for n in range(beside)]
    import_posts(workspace, posts)
    update(workspace)
    page.set_viewport_size({"width": 360, "height": 740})

    page.goto(f"{web}/stories/default/1")
    for level in range(DEPTH + 1):
        post = page.locator(".tree article", has_text=f"{words} {level}.")
        expect(post).to_be_visible()
        box = post.locator(".text").bounding_box()
        assert box["width"] >= 250 and box["x"] + box["width"] <= 360
        closed = post.locator("+ details:not([open]) > summary")
        if closed.count():
            closed.click()

    expect(post).to_contain_text("Level 30")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_every_match_can_be_listed_and_posts_read_as_they_were_written(workspace, web, page):
    text = "Cars &amp; buses stand still http://roads.example/elbe " + "and wait, " * 80
    posts = [
        Post(str(n), START + n, "Elbe flood in Dresden", f"{text} near the zoo, stop {n}")
        for n in range(30)
    ]
    with workspace.database.write() as connection:
        feed = "https://paper.example/feed"
        key = add_feed(
            connection, "news", feed, platform="web", source=feed, now=START, title="The Paper"
        )
        store_posts(connection, "news", {key: posts}, START + 99)
    page.goto(f"{web}/stories")
    expect(page.get_by_text("nextpoll stories --name news")).to_be_visible()
    update(workspace, "news")

    page.goto(f"{web}/stories/news?q=zoo&feed=The+Paper")
    expect(page.locator("mark")).to_have_text("zoo")
    headline = page.locator(".story h3").inner_text()
    page.get_by_role("link", name="30 matching posts").click()
    expect(page.locator("mark")).to_have_count(25)
    page.get_by_role("link", name="Next", exact=True).click()
    expect(page.locator("mark")).to_have_count(5)

    page.get_by_role("link", name="Story 1").click()
    expect(page.locator("h1")).to_have_text(headline)
    origin = page.locator(".provenance .post")
    expect(origin.locator("strong")).to_have_text("The Paper")
    expect(origin.locator(".title")).to_have_text("Elbe flood in Dresden")
    expect(origin.locator(".start")).to_contain_text("Cars & buses")
    expect(page.locator(".links a")).to_have_attribute("href", "http://roads.example/elbe")


def test_a_story_is_corrected_on_its_page_and_old_links_lead_on(workspace, web, page):
    posts = [
        StreamPost("a", START, "Elbe flood in Dresden"),
        StreamPost("b", START + 60, "Elbe flood in Dresden closes bridges", feed_key=1),
        StreamPost("c", START + 120, "My cellar is dry", reply_to="b"),
        StreamPost("d", START + 180, "Saxony under water"),
    ]
    import_posts(workspace, posts)
    update(workspace)

    def correct(button, label=None, value=None, post=None):
        within = page.locator(".tree article", has_text=post) if post else page.locator("main")
        within.get_by_text("Correct" if post else "Correct this story", exact=True).click()
        if label:
            page.get_by_label(label, exact=True).fill(value)
        with page.expect_navigation():
            within.get_by_role("button", name=button).click()

    page.goto(f"{web}/stories/default/1")
    expect(page.get_by_role("row", name="feed1")).to_contain_text("1m later")
    correct("Rename", "Name", "The <b>flood</b>")
    correct("Merge", "Take in", f"{web}/stories/default/4")
    correct("Make this the origin", post="closes bridges")
    expect(page.get_by_role("row", name="feed1")).to_contain_text("had it first")
    correct("Split off this branch", post="My cellar")
    expect(page.locator("h1")).to_have_text("My cellar is dry")
    branch = page.url
    assert members(workspace)[1] == {"a", "b", "d"}

    delete_feeds(workspace, "default", ["feed0"], ["c"], copies=[])
    update(workspace)
    page.goto(f"{web}/stories/default/4")
    expect(page.locator("h1")).to_have_text("The <b>flood</b>")
    assert page.goto(branch).status == 410
