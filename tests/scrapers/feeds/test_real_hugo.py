"""Against what Hugo itself builds, with its feeds removed."""

import json
import mimetypes
import shutil
import subprocess

import pytest

from tests.support.http import Response, Server
from tests.support.newsroom import Story

pytestmark = [
    pytest.mark.real_server,
    pytest.mark.skipif(not shutil.which("hugo"), reason="opt-in: put hugo on PATH"),
]

_HEAD = (
    "<!doctype html><html><head><meta charset=utf-8><title>{{ .Title }}</title>"
    '{{ template "_internal/opengraph.html" . }}'
    '{{ with .OutputFormats.Get "rss" }}<link rel=alternate type="application/rss+xml" '
    'href="{{ .Permalink }}">{{ end }}</head><body><nav><a href="/">Home</a></nav>'
)
LAYOUTS = {
    "single.html": _HEAD + "<article><h1>{{ .Title }}</h1>{{ .Content }}</article>",
    "list.html": _HEAD + "<main>{{ range .Site.RegularPages }}"
    '<h2><a href="{{ .RelPermalink }}">{{ .Title }}</a></h2>{{ range .GetTerms "tags" }}'
    '<a href="{{ .RelPermalink }}">{{ .Title }}</a>{{ end }}{{ end }}</main>',
}


def test_a_new_page_arrives_by_sitemap_and_by_links(cli, tmp_path):
    root = tmp_path / "site"
    for folder in ("layouts/_default", "content/posts"):
        (root / folder).mkdir(parents=True)
    for name, layout in LAYOUTS.items():
        (root / "layouts/_default" / name).write_text(layout)

    def respond(request):
        path = root / "public" / request.path[1:]
        path = path / "index.html" if path.is_dir() else path
        if not path.exists():
            return Response(status=404)
        return Response(path.read_bytes(), headers={"Content-Type": mimetypes.guess_type(path)[0]})

    def publish(n):
        head = f"---\ntitle: Story {n}\ndate: 2024-05-0{n}T10:00:00Z\ntags: [tag{n}]\n---\n"
        (root / f"content/posts/{n}.md").write_text(head + "\n\n".join(Story(n, "", "", 0).body))
        subprocess.run(["hugo", "--quiet"], cwd=root, check=True)
        for feed in list(root.glob("public/**/index.xml")):
            feed.unlink()

    def table(name, dataset):
        lines = cli("export", name, "--name", dataset, "--format", "jsonl").out.splitlines()
        return list(map(json.loads, lines))

    with Server(respond) as server:
        (root / "config.toml").write_text(f'baseURL = "{server.url}/"\ntitle = "The Paper"')
        publish(1)
        publish(2)
        cli("add", server.url, "--name", "sitemap", "--full-text", "--delay", 0)
        (root / "public/sitemap.xml").unlink()
        cli("add", server.url, "--name", "links", "--full-text", "--delay", 0)
        publish(3)
        for reading in ("sitemap", "links"):
            cli("poll", "--once", "--name", reading, "--delay", 0)

            [feed], [post] = table("feeds", reading), table("posts", reading)
            assert feed["reading"] == reading
            assert (post["url"], post["title"]) == (f"{server.url}/posts/3/", "Story 3")
            assert "\n".join(Story(3, "", "", 0).body) in post["full_text"]
