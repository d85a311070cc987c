"""A web directory whose pages also link across, up, away and to themselves."""

import random
from urllib.parse import quote, unquote

from tests.support.http import Response


def directory(paths, robots=""):
    """A ``respond`` for a directory that starts at ``/en/``, given all its categories' paths."""

    def respond(request):
        if request.path == "/robots.txt":
            return Response(robots)
        here = unquote(request.path).removeprefix("/en").strip("/")
        if here and here not in paths:
            return Response("No such category", 404)
        if not request.path.endswith("/"):
            return Response(status=301, headers={"Location": f"{request.path}/"})
        children = [path.rpartition("/")[2] for path in paths if path.rpartition("/")[0] == here]
        across = random.Random(here).choices(paths, k=2)
        links = [
            *(f"{quote(child)}/" for child in children),
            f"/en/{across[0]}",
            f"/en/{quote(across[1])}/?sort=name#sites",
            *("../", "#top", "/de/Kultur/Kultur/", "/english/", "mailto:editor@example.org"),
        ]
        page = "".join(f'<li><a href="{link}">More</a>' for link in links)
        return Response(page, headers={"Content-Type": "text/html; charset=utf-8"})

    return respond
