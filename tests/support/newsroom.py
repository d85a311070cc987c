"""News sites on a local server, with articles, a feed of teasers, sitemaps and a front page."""

import time
from dataclasses import dataclass, field
from email.utils import formatdate
from xml.sax.saxutils import escape

from nextpoll.times import iso
from tests.support.http import Response

HTML = {"Content-Type": "text/html; charset=utf-8"}
_START = int(time.time()) - 86_400
_MENU = "".join(f"<li><a href='/{name}/'>{name}</a></li>" for name in ("world", "sport", "about"))


@dataclass
class Story:
    number: int
    title: str
    teaser: str
    at: int
    # Replaces its page.
    answer: Response | None = None

    @property
    def body(self):
        return [
            f"Paragraph {n} of story {self.number} tells how the harbour was dredged, what it "
            "cost the town, and why the council will have to vote on the matter once more."
            for n in range(4)
        ]


def page(title, main, head=""):
    return (
        f"<!doctype html><html lang=en><head><title>{title} | The Paper</title>{head}</head><body>"
        f"<header><nav><ul>{_MENU}</ul></nav></header><main>{main}</main>"
        "<footer><p>Copyright The Paper. <a href='/privacy-and-cookie-policy'>Privacy and cookie "
        "policy</a></p></footer></body></html>"
    )


@dataclass
class Paper:
    """Answers below ``root``: ``feed``, ``news.xml``, ``plain.xml``, its front page and stories."""

    root: str
    stories: list[Story] = field(default_factory=list)
    # Added to the address of the feed's own link, and to each teaser.
    query: str = ""
    footer: str = ""
    published: int = 0

    def publish(self, count=1, at=None):
        for number in range(self.published, self.published + count):
            title, teaser = f"Harbour story {number} breaks", f"Teaser {number}. Read more"
            self.stories.insert(0, Story(number, title, teaser, at or _START + 60 * number))
        self.published += count
        return self

    def address(self, story):
        return f"{self.root}/2026/harbour-story-{story.number}"

    def respond(self, request):
        name = request.path.rpartition("/")[2]
        if name in ("feed", "news.xml", "plain.xml"):
            return Response(self.feed() if name == "feed" else self.sitemap(name == "news.xml"))
        if not name:
            return Response(self.front_page(), headers=HTML)
        for story in self.stories:
            if name == f"harbour-story-{story.number}":
                text = "".join(f"<p>{paragraph}</p>" for paragraph in story.body)
                article = f"<article><h1>{story.title}</h1>{text}</article>"
                return story.answer or Response(page(story.title, article), headers=HTML)
        return Response(status=404)

    def feed(self, window=10):
        items = "".join(
            f"<item><guid isPermaLink='false'>{s.number}</guid><title>{s.title}</title>"
            f"<link>{self.address(s)}{self.query}</link><pubDate>{formatdate(s.at)}</pubDate>"
            f"<description>{escape(s.teaser + self.footer)}</description></item>"
            for s in self.stories[:window]
        )
        return f"<rss><channel><title>The Paper</title>{items}</channel></rss>"

    def sitemap(self, is_news):
        def details(story):
            return (
                "<n:news><n:publication><n:language>en</n:language></n:publication>"
                f"<n:publication_date>{iso(story.at)}</n:publication_date>"
                f"<n:title>{story.title}</n:title></n:news>"
            )

        urls = "".join(
            f"<url><loc>{self.address(s)}</loc>{details(s) if is_news else ''}</url>"
            for s in self.stories
        )
        return f'<urlset xmlns:n="http://www.google.com/schemas/sitemap-news/0.9">{urls}</urlset>'

    def front_page(self):
        links = (
            f"<h2 class=story><a href='{self.address(s)}'>{s.title}</a></h2>" for s in self.stories
        )
        return page("News", "".join(links))
