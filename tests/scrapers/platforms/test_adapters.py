"""What the doubles do not show: odd answers, and each platform's own traps."""

import contextlib
import json
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.errors import NextpollError
from scrapers.platforms.adapter import (
    Call,
    CallError,
    CredentialError,
    Kind,
    Response,
    TemporaryError,
    ThrottledError,
)
from scrapers.platforms.registry import APIS, Handle, recognise
from tests.support.platforms import DOUBLES, Clock, account
from tests.support.platforms.client import adapter_for, probe_of, tour, varied_accounts, walk

NOWHERE = "http://127.0.0.1:1"
NOW = 1_700_000_000


def parse(platform, kind, body, status=200, headers=None):
    response = Response(NOWHERE, status, headers or {}, json.dumps(body).encode(), NOW)
    return adapter_for(platform, NOWHERE).parse(Call(kind, "1"), response)


@pytest.fixture(scope="module", params=DOUBLES)
def toured(request):
    with DOUBLES[request.param](varied_accounts(), Clock(), page_cap=3) as double:
        adapter = adapter_for(request.param, double.url, double.environment)
        return adapter, tour(adapter, double)


def test_search_and_lookup_give_the_same_profile(toured):
    adapter, steps = toured
    found = [p for call, _, page in steps if call.kind is Kind.SEARCH for p in page.profiles]
    looked_up = next(page.profiles[0] for call, _, page in steps if call.kind is Kind.LOOKUP)

    assert len({profile.profile_id for profile in found}) == (
        4 if adapter.platform == "bluesky" else 5
    )
    assert (found[0].profile_id, found[0].display_name) == (looked_up.profile_id, "User2")


@pytest.mark.parametrize("platform", [name for name in APIS if APIS[name].batching])
def test_a_full_probe_tells_of_each_account_that_can_be_read(platform):
    size, clock = APIS[platform].batching.size, Clock(NOW + 20_000)
    readable = [account(10**12 + n, posts=n % 4) for n in range(size - 1)]
    with DOUBLES[platform]([*readable, account(2, 1, state="gone")], clock, page_cap=10) as double:
        if platform == "x":  # Its longest ids have 19 digits.
            double.accounts = readable = [account(10**18 + n, posts=n % 4) for n in range(size)]
        adapter = adapter_for(platform, double.url, double.environment)
        pages = [page for *_, page in walk(adapter, probe_of(double))]

    told = Counter(pages[0].post_counts)
    for page in pages:
        told.update({source: len(posts) for source, posts in page.delivered.items()})
    assert told == Counter({double.source(each): len(each.posts) for each in readable})
    assert len(pages) == (3 if platform == "x" else 1)


JUNK = st.sampled_from(
    [
        None,
        "",
        "\0\ud800",
        -1,
        10**30,
        1.5,
        float("nan"),
        True,
        [],
        [[]],
        {},
        "0001-01-01T00:00+23:00",
    ]
)


@given(data=st.data())
def test_any_field_may_be_of_any_type(toured, data):
    def damaged(value):
        if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 6)) == 6:
            return data.draw(JUNK)
        key = data.draw(st.sampled_from([*value] if isinstance(value, dict) else range(len(value))))
        value[key] = damaged(value[key])
        return value

    adapter, steps = toured
    call, response, _ = steps[data.draw(st.integers(0, len(steps) - 1))]
    body = json.dumps(damaged(json.loads(response.body))).encode()
    with contextlib.suppress(CallError):
        for post in adapter.parse(call, replace(response, body=body)).posts:
            assert isinstance(post.post_id, str) and isinstance(post.text, str | None)
            assert isinstance(post.published_at, int | None)
            assert all(0 <= count < 2**63 for count in post.reactions.values())


@pytest.mark.parametrize("body", [b"<html>Sign in to the Wi-Fi</html>", b"[" * 100_000, b""])
def test_an_answer_that_is_not_json_is_tried_again(toured, body):
    adapter, steps = toured
    for call, response, _ in steps:
        with pytest.raises(TemporaryError):
            adapter.parse(call, replace(response, status=200, body=body))


def test_x_polls_from_a_fixed_since_id():
    author = account(2, posts=20)
    with DOUBLES["x"]([author], page_cap=5) as double:
        adapter = adapter_for("x", double.url, double.environment)
        call = Call(Kind.TIMELINE, "2", since_id=double.post_ids(author)[12])
        pages = [page for *_, page in walk(adapter, call)]

    assert [post.post_id for page in pages for post in page.posts] == double.post_ids(author)[:12]
    assert pages[0].since_id == double.post_ids(author)[0]


def test_an_edited_post_on_x_keeps_its_first_id():
    body = {
        "data": [{"id": "9", "text": "Edited", "edit_history_tweet_ids": ["7", "9"]}],
        "errors": [{"type": "https://api.x.com/2/problems/resource-not-found"}],  # A quoted post.
    }

    page = parse("x", Kind.TIMELINE, body)

    assert [post.post_id for post in page.posts] == ["7"] and page.state is None


def test_x_tells_a_cap_and_no_credit_from_a_rate_limit():
    capped = {"type": "https://api.x.com/2/problems/usage-capped"}
    with pytest.raises(ThrottledError) as raised:
        parse("x", Kind.TIMELINE, capped, 429)
    assert (raised.value.until, raised.value.bucket) == (1_700_006_400, None)
    with pytest.raises(CredentialError, match=r"Buy credit.*NEXTPOLL_X_BEARER_TOKEN"):
        parse("x", Kind.TIMELINE, {"title": "CreditsDepleted"}, 402)


@pytest.mark.parametrize(
    ("keyword", "query"),
    [("Cafés & Bars", "Cafes Bars"), ("Women's", "Women's"), ("日本語", None), ("x" * 51, None)],
)
def test_x_searches_only_what_it_accepts(keyword, query):
    call = adapter_for("x", NOWHERE).search(keyword, None)

    assert (call and call.subject) == query


def test_facebook_waits_the_minutes_that_it_is_told():
    usage = {"42": [{"call_count": 100, "estimated_time_to_regain_access": 19}]}
    headers = {"x-business-use-case-usage": json.dumps(usage)}
    with pytest.raises(ThrottledError) as raised:
        parse("facebook", Kind.TIMELINE, {"error": {"code": 80001}}, 400, headers)

    assert raised.value.until == NOW + 19 * 60


def test_a_reset_is_read_by_the_servers_clock():
    headers = {
        "date": "Tue, 14 Nov 2023 22:12:20 GMT",  # A minute behind.
        "x-ratelimit-remaining": "0",
        "x-ratelimit-reset": "2023-11-14T22:12:50.000Z",
    }
    with pytest.raises(ThrottledError) as raised:
        parse("mastodon", Kind.TIMELINE, {}, 429, headers)

    assert raised.value.until == NOW + 30


def test_mastodon_leaves_out_posts_for_followers_only():
    statuses = [{"id": "2", "visibility": "private"}, {"id": "1", "visibility": "unlisted"}]

    assert [post.post_id for post in parse("mastodon", Kind.TIMELINE, statuses).posts] == ["1"]


def test_a_mastodon_token_goes_only_to_its_own_server():
    environment = {"NEXTPOLL_MASTODON_TOKEN_127_0_0_1_1": "secret"}
    own, other = (adapter_for("mastodon", url, environment) for url in (NOWHERE, f"{NOWHERE}1"))
    call = Call(Kind.PROFILE, "1")

    assert own.request(call).secret_headers and not other.request(call).secret_headers
    assert "secret" not in repr(own.request(call))


def test_a_base_url_may_have_the_apis_path_but_no_password():
    assert adapter_for("youtube", f"{NOWHERE}/youtube/v3/").base_url == NOWHERE
    with pytest.raises(NextpollError, match="without a query or a password"):
        adapter_for("bluesky", "http://me:secret@127.0.0.1:1")


@pytest.mark.parametrize(
    ("text", "handle"),
    [
        ("@ada@social.example", Handle("mastodon", "ada", "social.example")),
        ("https://social.example/@ada", Handle("mastodon", "ada", "https://social.example")),
        ("@ada.example.org", Handle("bluesky", "ada.example.org")),
        ("https://bsky.app/profile/did:plc:abc", Handle("bluesky", "did:plc:abc")),
        ("https://www.youtube.com/@ada/videos", Handle("youtube", "@ada")),
        ("youtube.com/channel/UCabc", Handle("youtube", "UCabc")),
        ("https://twitter.com/ada?lang=en", Handle("x", "ada")),
        ("https://www.facebook.com/profile.php?id=42", Handle("facebook", "42")),
        ("x:ada", Handle("x", "ada")),
        ("https://social.example/@ada.rss", None),
        ("https://www.youtube.com/feeds/videos.xml?channel_id=UCabc", None),
        ("example.org", None),
    ],
)
def test_handles_are_recognised(text, handle):
    assert recognise(text) == handle
