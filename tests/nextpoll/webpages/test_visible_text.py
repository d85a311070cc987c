import pytest
from selectolax.lexbor import LexborHTMLParser

from nextpoll.webpages.visible_text import visible_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>Büchse <b>der</b> Pan<i>dora</i></p>", "Büchse der Pandora"),
        ("<p>one</p><p>two</p>three<div>four</div>", "one\ntwo\nthree\nfour"),
        ("<table><tr><td>a<td>b</table><ul><li>c<li>d</ul>", "a\nb\nc\nd"),
        ("<p>wrapped\n   in&nbsp;the<br>source</p>", "wrapped in the source"),
        ("<title>t</title>a<script>x</script><style>y</style><!-- z -->b", "ab"),
        ("a<template><p>x</p></template><noscript>y</noscript><iframe>z</iframe>", "a"),
        ("a<p hidden><i hidden>x</i></p><p style='DISPLAY: none'>y</p>", "a"),
        ("<p hidden=until-found>a</p><img alt=x title=y>", "a"),
        ("<body hidden>shown by a script", "shown by a script"),
        ("<frameset></frameset>", ""),
        ("<div>" * 2000 + "deep", "deep"),
    ],
    ids=lambda value: value[:30],
)
def test_text_is_what_a_visitor_sees(html, text):
    assert visible_text(LexborHTMLParser(html)) == text


def test_part_of_a_page_can_be_read_alone():
    document = LexborHTMLParser("<nav>menu</nav><main><h1>a</h1>b</main>")

    assert visible_text(document.css_first("main")) == "a\nb"
