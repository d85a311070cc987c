"""The adapters' requests and the doubles' answers, against each platform's published contract.

CI runs these checks. Elsewhere they are opt-in, and need Node:

    .ci/contracts ~/contracts
    NEXTPOLL_TEST_CONTRACTS=~/contracts .venv/bin/pytest tests/scrapers/platforms/test_contracts.py
"""

import ast
import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from pydantic import BaseModel

from scrapers.platforms.adapter import Call, Kind, Response
from tests.support import require
from tests.support.platforms import DOUBLES, Clock
from tests.support.platforms.base import START
from tests.support.platforms.client import adapter_for, tour, varied_accounts, walk

CONTRACTS = Path(os.environ.get("NEXTPOLL_TEST_CONTRACTS", ""))


@pytest.fixture(autouse=True)
def _contracts():
    require(os.environ.get("NEXTPOLL_TEST_CONTRACTS"), "NEXTPOLL_TEST_CONTRACTS: see .ci/contracts")


def exchanges(platform, **settings):
    """Route, request, headers and body of each success, in a tour of all the double's routes."""
    with DOUBLES[platform](varied_accounts(), Clock(START + 70_000), page_cap=3) as double:
        adapter = adapter_for(platform, double.url, double.environment, **settings)
        tour(adapter, double)
        if platform in ("bluesky", "x"):  # No post of the doubles is quoted.
            quotes = Call(Kind.QUOTES, double.post_ids(double.accounts[0])[-1])
            list(walk(adapter, quotes))
    found = [
        (route, request, response.headers, json.loads(response.body))
        for route, request, response in double.exchanges
        if response.status == 200
    ]
    assert {route for route, *_ in found} == {route for _, route, _ in double.routes}
    return found


_CHECK_LEXICONS = """
const { lexicons } = require("./node_modules/@atproto/api/dist/client/lexicons.js");
const { jsonToLex } = require("@atproto/api");
for (const [method, query, body] of JSON.parse(require("fs").readFileSync(0))) {
  const known = lexicons.getDefOrThrow(method).parameters.properties;
  for (const [name, values] of Object.entries(query)) {
    const type = known[name].type;
    query[name] = type === "array" ? values : type === "integer" ? Number(values[0]) : values[0];
  }
  lexicons.assertValidXrpcParams(method, query);
  lexicons.assertValidXrpcOutput(method, jsonToLex(body));
}
"""


def test_bluesky_against_the_lexicons():
    def check(cases):
        command = ["node", "-e", _CHECK_LEXICONS]
        return subprocess.run(
            command, input=json.dumps(cases), cwd=CONTRACTS, text=True, capture_output=True
        )

    cases = [
        (request.path.removeprefix("/xrpc/"), {n: request.values(n) for n in request.query}, body)
        for _, request, _, body in exchanges("bluesky")
    ]

    assert (checked := check(cases)).returncode == 0, checked.stderr
    del cases[0][2]["actors"][0]["did"]
    assert "did" in check(cases).stderr


def test_youtube_against_the_discovery_document():
    path = CONTRACTS / "googleapiclient/discovery_cache/documents/youtube.v3.json"
    document = json.loads(path.read_text())
    types = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}

    def conforms(value, schema):
        schema = document["schemas"][schema["$ref"]] if "$ref" in schema else schema
        assert isinstance(value, types[schema["type"]]), (value, schema)
        if isinstance(value, dict):
            for name, member in value.items():
                conforms(member, schema["properties"][name])
        for item in value if isinstance(value, list) else ():
            conforms(item, schema["items"])

    served = exchanges("youtube")
    assert any("," in r.query.get("id", "") for route, r, *_ in served if route == "channels")
    for _, request, _, body in served:
        method = document["resources"][request.path.rpartition("/")[2]]["methods"]["list"]
        assert request.path == f"/{method['path']}"
        known = document["parameters"] | method["parameters"]
        assert {name for name in known if known[name].get("required")} <= request.query.keys()
        for name, value in request.query.items():
            assert "," not in value or known[name].get("repeated")
            assert value in known[name].get("enum", [value])
            if "maximum" in known[name]:
                assert int(known[name]["minimum"]) <= int(value) <= int(known[name]["maximum"])
        conforms(body, method["response"])


def _functions(path):
    return [n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.FunctionDef)]


def _strings(node):
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def _no_unknown_fields(value):
    if isinstance(value, BaseModel):
        assert not value.model_extra, value.model_extra
        value = [member for _, member in value]
    for member in value if isinstance(value, list) else ():
        _no_unknown_fields(member)


def test_x_against_its_sdk(monkeypatch):
    spec = importlib.util.spec_from_file_location("xdk_schemas", CONTRACTS / "xdk/schemas.py")
    schemas = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, schemas)
    spec.loader.exec_module(schemas)
    operations = {
        "search": ("users", "search", "SearchUsers"),
        "by_username": ("users", "get_by_username", "GetUsersByUsername"),
        "by_id": ("users", "get_by_id", "GetUsersById"),
        "timeline": ("users", "get_posts", "GetUsersPosts"),
        "recent": ("posts", "search_recent", "SearchPostsRecent"),
        "retweeted_by": ("posts", "get_reposted_by", "GetPostsRepostedBy"),
        "quotes": ("posts", "get_quoted", "GetPostsQuotedPosts"),
    }
    clients = {name: _functions(CONTRACTS / f"xdk/{name}/client.py") for name in ("users", "posts")}

    served = exchanges("x", spelling="post")
    assert any("start_time" in request.query and body["data"] for _, request, _, body in served)
    for route, request, _, body in served:
        client, name, model = operations[route]
        function = next(each for each in clients[client] if each.name == name)
        (template,) = (text for text in _strings(function) if text.startswith("/2/"))
        assert re.fullmatch(re.sub(r"\{\w+\}", r"\\w+", template), request.path)
        choices = {argument.arg: _strings(argument) for argument in function.args.args}
        for parameter, value in request.query.items():
            assert parameter in _strings(function)
            if allowed := choices[parameter.replace(".", "_")]:
                assert set(value.split(",")) <= allowed
        _no_unknown_fields(getattr(schemas, f"{model}Response").model_validate(body))


def test_facebook_against_its_sdk():
    def source(name):
        return CONTRACTS / f"facebook_business/adobjects/{name}.py"

    def edges(name):
        return {
            text[1:]: _strings(function)
            for function in _functions(source(name))
            if "GET" in _strings(function)
            for text in _strings(function)
            if text.startswith("/")
        }

    def fields(name):
        classes = ast.walk(ast.parse(source(name).read_text()))
        return _strings(next(n for n in classes if getattr(n, "name", "") == "Field"))

    page, post = edges("page"), edges("pagepost")
    # What the route returns, and the edge that it is. The SDK has no search for Pages.
    routes = {
        "search": (fields("page"), {"q"}),
        "profile": (fields("page"), set()),
        "posts": (fields("pagepost") | post.keys(), page["posts"]),
        "comments": (fields("comment"), post["comments"]),
        "sharedposts": (fields("pagepost"), post["sharedposts"]),
    }
    everywhere = {"access_token", "appsecret_proof", "fields", "limit", "after"}

    for route, request, _, body in exchanges("facebook"):
        known, parameters = routes[route]
        assert request.query.keys() <= parameters | everywhere
        assert set(re.findall(r"(?:^|,)(\w+)", request.query["fields"])) <= known
        assert all(item.keys() <= known for item in body.get("data", [body]))


def _recordings():
    (folder,) = CONTRACTS.glob("mastodon_py-*/tests/cassettes")
    names = (
        "min_max_id account_lookup status_context status_reblogged_by status_reblog_unreblog search"
    )
    for name in (*names.split(), "accounts"):
        for path in folder.glob(f"test_{name}.yaml"):
            for recorded in yaml.safe_load(path.read_text())["interactions"]:
                response = recorded["response"]
                headers = {key.lower(): value[0] for key, value in response["headers"].items()}
                body = response["body"]["string"].encode()
                url, status = recorded["request"]["uri"], response["status"]["code"]
                yield Response(url, status, headers, body, 0)


def test_mastodon_against_recordings_of_a_real_server():
    def objects(value):
        if isinstance(value, dict):
            yield value
        if isinstance(value, dict | list):
            for member in value.values() if isinstance(value, dict) else value:
                yield from objects(member)

    def shapes(bodies):
        """Names and types of the members of accounts, statuses and other objects."""
        return {
            ("acct" in each, "content" in each, name, type(value))
            for each in objects(bodies)
            for name, value in each.items()
            if value is not None
        }

    recorded, served = list(_recordings()), exchanges("mastodon")
    unknown = shapes([body for *_, body in served]) - shapes([json.loads(r.body) for r in recorded])
    # No recording has a suspended account or a reply. The documentation has both.
    assert {name for _, _, name, _ in unknown} <= {"suspended", "in_reply_to_id"}
    link = r'<[^>]+\?(max|min|since)_id=\d+>; rel="(next|prev)"'
    forms = {"x-ratelimit-reset": r"[\d-]{10}T[\d:]{8}\.\d{6}Z", "link": f"{link}(, {link})?"}
    for headers in [r.headers for r in recorded] + [headers for _, _, headers, _ in served]:
        for name, value in headers.items():
            assert re.fullmatch(forms.get(name.lower(), ".*"), str(value))

    adapter, pages = adapter_for("mastodon", "http://127.0.0.1:1"), []
    kinds = {"home": Kind.TIMELINE, "lookup": Kind.LOOKUP, "reblogged_by": Kind.REPOSTS}
    for response in recorded:
        if kind := kinds.get(urlsplit(response.url).path.rpartition("/")[2]):
            pages.append(adapter.parse(Call(kind, "1"), response))
            assert adapter.allowances(Call(kind, "1"), response)[0].remaining == 299
    assert any(page.posts and page.posts[0].text == "Toot!" and page.next for page in pages)
    assert any(page.reposts for page in pages)
    assert {page.state for page in pages} == {None, "active", "gone"}

    (probed,) = (each for each in recorded if urlsplit(each.url).path == "/api/v1/accounts")
    counts = {each["id"]: each["statuses_count"] for each in json.loads(probed.body)}
    ids = re.findall(r"=(\d+)", probed.url)
    probe = Call(Kind.PROBE, " ".join(ids))
    assert urlsplit(adapter.request(probe).url)[2:] == urlsplit(probed.url)[2:]
    assert adapter.parse(probe, probed).post_counts == counts and counts.keys() == set(ids)
