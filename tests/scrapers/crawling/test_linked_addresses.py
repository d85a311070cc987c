"""Robots rules apply to an address as it was linked, and that address is what is requested."""

import random
import re

import pytest

from tests.support.crawls import by_url, sample
from tests.support.phrases import index, urlset
from tests.support.sites import html, redirect, serve_pages

ROBOTS = "User-agent: *\nDisallow: /*?sort=\nDisallow: /*utm_source=mail"


def requested(server):
    return [request.target for request in server.requests]


def test_links_redirects_and_seeds_are_judged_and_requested_as_written(workspace):
    links = ["/a?sort=price&page=2", "/b?z=1&sort=x&gclid=7", "/moved", "/c?utm_source=mail"]
    pages = {"/robots.txt": ROBOTS, "/": html("Home", *links)}
    pages |= {"/moved": redirect("/d?sort=1&a=2"), "/b?z=1&sort=x": html("B")}
    with serve_pages(pages) as server:
        sample(workspace, server.url, f"{server.url}/e?sort=1&a=2")

    assert sorted(requested(server)) == ["/", "/b?z=1&sort=x", "/moved", "/robots.txt"]
    assert by_url(workspace, "pages", "title", under=server.url)["/b?sort=x&z=1"] == "B"


def test_a_page_is_fetched_once_some_link_spells_it_in_an_allowed_way(workspace):
    pages = {"/robots.txt": ROBOTS, "/": html("Home", "/a?utm_source=mail", "/b")}
    pages |= {"/b": html("B", "/c"), "/c": html("C", "/a"), "/a": html("A")}
    with serve_pages(pages) as server:
        sample(workspace, server.url)

    assert requested(server) == ["/robots.txt", "/", "/b", "/c", "/a"]


def test_a_sitemaps_addresses_are_judged_as_listed_and_stay_so_in_a_second_pass(workspace):
    pages = {"/robots.txt": ROBOTS, "/b?z=1&a=2": html("B")}
    pages["/sitemap.xml"] = urlset("/a?sort=1&amp;page=2", "/b?z=1&amp;a=2")
    with serve_pages(pages) as server:
        index(workspace, server.url)
        index(workspace, server.url, fetch="all")

    assert [target for target in requested(server) if "?" in target] == ["/b?z=1&a=2"] * 2


@pytest.mark.parametrize("seed", range(3))
def test_no_normalisation_turns_a_forbidden_address_into_a_request(workspace, seed):
    """Each link has a folder of its own, and a rule that forbids it as written, or nothing."""
    draw = random.Random(seed)
    segments = ["a", "%7Eu", "~u", "caf%C3%A9", "caf%c3%a9", "x;jsessionid=1", "(s(ab))", "Q%26A"]
    parameters = ["z=1", "a=2", "m", "", "utm_source=x", "PHPSESSID=9", "u=%2Fa", "%7e=%41"]
    links, rules = {}, []
    for number in range(150):
        path = "/".join(draw.choices(segments, k=draw.randint(1, 2)))
        query = "?" + "&".join(draw.sample(parameters, draw.randint(0, 4)))
        rest = path + (query if draw.random() < 0.8 else "")
        is_forbidden = links[number] = draw.random() < 0.7
        start = draw.choice([at for at in range(len(rest)) if "%" not in rest[max(0, at - 2) : at]])
        rules += [f"Disallow: /p{number}/*{rest[start:]}$"] * is_forbidden
        links[number] = (f"{draw.choice(['', '/x/..', '.'])}/p{number}/{rest}", is_forbidden)
    pages = {"/robots.txt": "\n".join(["User-agent: *", *rules])}
    pages["/"] = html("Home", *(link.replace("&", "&amp;") for link, _ in links.values()))
    with serve_pages(pages) as server:
        sample(workspace, server.url)

    asked = {int(n) for target in requested(server) for n in re.findall(r"^/p(\d+)/", target)}
    assert asked == {number for number, (_, is_forbidden) in links.items() if not is_forbidden}
