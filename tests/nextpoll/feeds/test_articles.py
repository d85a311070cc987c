"""An article's main text, and the pages that have none."""

import pytest

from nextpoll.feeds.articles import MAX_ARTICLE_TAGS, NoArticleError, read_article
from tests.support.newsroom import Story, page

BODY = Story(1, "", "", 0).body
TEXT = "".join(f"<p>{paragraph}</p>" for paragraph in BODY)
PAID = '<script type="application/ld+json">{"isAccessibleForFree": "False"}</script>'


def read(html, status=200, kind="text/html", encoding="utf-8", **options):
    headers = {"content-type": kind}
    return read_article("https://a.example/1", status, headers, html.encode(encoding), **options)


def test_the_text_comes_without_what_is_around_it():
    main = (
        f"<article><h1>Grüße</h1>{TEXT}<script>track()</script><div class=paywall></div></article>"
    )
    main += (
        "<div id=comments><p>A reader writes at length about the harbour and the town.</p></div>"
    )

    title, text = read(page("A", main, "<meta charset=latin-1>"), encoding="latin-1")

    assert title == "Grüße"
    assert text.removeprefix("Grüße\n").split("\n") == BODY


def test_a_subscriber_gets_a_paid_article():
    assert BODY[3] in read(page("A", TEXT, PAID), is_subscriber=True).text


@pytest.mark.parametrize(
    ("html", "options", "reason"),
    [
        (page("A", TEXT, PAID), {}, "behind a paywall"),
        (page("A", f"<p>{BODY[0]}</p><p>Subscribe to continue reading.</p>"), {}, "a paywall"),
        (
            page("A", f"<p>{BODY[0]}</p><div class='c-paywall'>Jetzt Abo testen</div>"),
            {},
            "a paywall",
        ),
        ("", {"status": 402}, "behind a paywall"),
        ("<html><title>Just a moment...</title><p>Wait</p></html>", {}, "a bot check"),
        ("<html><script>window._cf_chl_opt={}</script></html>", {"status": 403}, "a bot check"),
        (page("A", "<p>Before you continue: we use cookies.</p>"), {}, "asks for cookies"),
        ("<html><body><div id=app></div></body></html>", {}, "no article was found"),
        ("%PDF", {"kind": "application/pdf"}, "not a web page"),
        (page("Not found", TEXT), {"status": 404}, "answered 404"),
        ("<p>x" * (MAX_ARTICLE_TAGS + 1), {}, "the limit of 50,000 elements"),
    ],
    ids=range(11),
)
def test_a_page_without_an_article_says_why(html, options, reason):
    with pytest.raises(NoArticleError, match=reason):
        read(html, **options)
