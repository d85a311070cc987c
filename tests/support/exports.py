"""Small exports in the shapes that platforms and their tools write, as names and contents."""

import json

TIME, SECONDS = "2024-03-16T14:05:00Z", 1_710_597_900
TWEETED = "Sat Mar 16 14:05:00 +0000 2024"
LONG = "A long story " * 30 + "& its end"
EVERYBODY = "https://www.w3.org/ns/activitystreams#Public"


def script(name, items):
    return f"window.YTD.{name}.part0 = {json.dumps(items, indent=1)}"


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def tweet(number, text, **more):
    return {"tweet": {"id_str": str(number), "created_at": TWEETED, "full_text": text, **more}}


def as_meta_writes(text):
    return text.encode().decode("latin-1")


_EDITS = {"editTweetIds": ["3", "4"]}
X_ARCHIVE = {
    "Your archive.html": "<html>",
    "data/account.js": script("account", [{"account": {"username": "ann"}}]),
    "data/tweets.js": script(
        "tweets",
        [
            tweet(1, "RT @bob: Tea &amp; cake"),
            tweet(2, f"@bob {LONG[:270]}… https://t.co/x"),
            tweet(3, "Tpyo", edit_info={"initial": _EDITS}),
        ],
    ),
    "data/tweets-part1.js": script(
        "tweets",
        [
            tweet(
                4, "Typo", edit_info={"edit": {"initialTweetId": "3", "editControlInitial": _EDITS}}
            )
        ],
    ),
    "data/note-tweet.js": script(
        "note_tweet",
        [{"noteTweet": {"noteTweetId": "9", "createdAt": TIME, "core": {"text": LONG}}}],
    ),
    "data/twitter-circle-tweet.js": script("twitter_circle_tweet", [tweet(5, "Secret")]),
    "data/direct-messages.js": script(
        "direct_messages",
        [
            {
                "dmConversation": {
                    "messages": [{"messageCreate": {"text": "Secret", "createdAt": TIME}}]
                }
            }
        ],
    ),
}

_ACTOR = "https://social.test/ap/users/1168"


def _activity(number, kind, to, target):
    own = {"id": f"{_ACTOR}/statuses/{number}", "published": TIME, "to": [to], "cc": []}
    return own | {"type": kind, "actor": _ACTOR, "object": target(own)}


MASTODON_ARCHIVE = {
    "actor.json": json.dumps({"id": _ACTOR, "url": "https://social.test/@ann"}),
    "outbox.json": json.dumps(
        {
            "orderedItems": [
                _activity(1, "Announce", EVERYBODY, lambda _: "https://b.test/9"),
                _activity(2, "Create", EVERYBODY, lambda own: own | {"content": "<p>Tea</p>"}),
                _activity(3, "Announce", f"{_ACTOR}/followers", lambda _: "https://b.test/Secret"),
                *(
                    _activity(
                        4, "Create", to, lambda own, more=more: own | {"content": "Secret", **more}
                    )
                    for to, more in [
                        ("https://social.test/#Public", {}),
                        (EVERYBODY, {"localOnly": True}),
                    ]
                ),
            ]
        }
    ),
    "media_attachments/files/1.png": "",
}


def _chat(kind, *texts):
    messages = [
        {"id": number, "type": "message", "date_unixtime": str(SECONDS), "text": text}
        for number, text in enumerate(texts, 1)
    ]
    return {"name": "Desk", "type": kind, "id": 7, "messages": messages}


_CHANNEL = _chat("public_channel", ["Tea ", {"type": "hashtag", "text": "#now"}])
_CHANNEL["messages"].append({"id": 2, "type": "service", "date_unixtime": "1", "text": ""})
_CLOSED = [_chat(kind, "Secret") for kind in ("personal_chat", "private_channel", "something_new")]
TELEGRAM = {"result.json": json.dumps({"chats": {"list": [*_CLOSED, _CHANNEL]}}, indent=1)}

_MESSAGES = json.dumps(
    {
        "participants": [{"name": "Bob"}],
        "messages": [{"sender_name": "Bob", "timestamp_ms": SECONDS * 1000, "content": "Secret"}],
    }
)
FACEBOOK = {
    "personal_information/profile_information/profile_information.json": json.dumps(
        {"profile_v2": {"name": {"full_name": as_meta_writes("Zoë")}}}
    ),
    "your_facebook_activity/posts/your_posts__check_ins__photos_and_videos_1.json": json.dumps(
        [
            {
                "timestamp": SECONDS,
                "attachments": [{"data": [{"external_context": {"url": "https://b.test/"}}]}],
                "data": [{"update_timestamp": SECONDS}, {"post": as_meta_writes("Thé")}],
            }
        ]
    ),
    "your_facebook_activity/messages/inbox/bob/message_1.json": _MESSAGES,
}


def _picture(title):
    return {"uri": "media/1.jpg", "creation_timestamp": SECONDS, "title": as_meta_writes(title)}


def instagram(is_private):
    profile = {"Username": {"value": "ann"}, "Private Account": {"value": str(is_private)}}
    return {
        "personal_information/personal_information/personal_information.json": json.dumps(
            {"profile_user": [{"string_map_data": profile}]}
        ),
        "your_instagram_activity/media/posts_1.json": json.dumps(
            [{"media": [_picture("Thé")]}, {"media": [_picture(""), _picture("")], "title": "Two"}]
        ),
        "your_instagram_activity/media/reels.json": json.dumps(
            {"ig_reels_media": [{"media": [_picture("Reel")]}]}
        ),
        "your_instagram_activity/media/stories.json": json.dumps(
            {"ig_stories": [_picture("Secret")]}
        ),
        "your_instagram_activity/messages/inbox/bob/message_1.json": _MESSAGES,
    }


def _captured(platform, **data):
    return {"source_platform": platform, "timestamp_collected": 1, "item_id": "1", "data": data}


def _x_post(number, protected):
    user = {"core": {"screen_name": "ann"}, "privacy": {"protected": protected}}
    return {
        "rest_id": number,
        "core": {"user_results": {"result": user}},
        "legacy": {"created_at": TWEETED, "full_text": "Secret" if protected else "Cut…"},
        "note_tweet": {"note_tweet_results": {"result": {"text": "" if protected else "Whole"}}},
    }


_TIKTOK = {"author": {"uniqueId": "tok"}, "createTime": SECONDS}
_GRAM = {"code": "C1", "taken_at": SECONDS}
ZEESCHUIMER = {
    "posts.ndjson": lines(
        _captured(
            "twitter.com", __typename="TweetWithVisibilityResults", tweet=_x_post("1", False)
        ),
        _captured("twitter.com", **_x_post("2", True)),
        _captured("tiktok.com", id="3", desc="Dance", **_TIKTOK),
        _captured("tiktok.com", id="4", desc="Secret", forFriend=True, **_TIKTOK),
        _captured("instagram.com", user={"username": "gram"}, caption={"text": "Pic"}, **_GRAM),
        _captured("instagram.com", user={"is_private": True}, caption={"text": "Secret"}, **_GRAM),
        _captured("9gag.com", id="5"),
    )
}

_REDDIT = {"subreddit": "tea", "author": "ann", "created_utc": SECONDS}
REDDIT = {
    "dump.jsonl": lines(
        {**_REDDIT, "id": "a", "title": "Q &amp; A", "selftext": "[removed]", "permalink": "/r/a/"},
        {**_REDDIT, "id": "b", "body": "Yes", "parent_id": "t3_a", "subreddit_type": "public"},
        {**_REDDIT, "id": "c", "body": "Secret", "subreddit_type": "private"},
    )
}

_V2 = {"id": "1", "created_at": TIME, "author_id": "9", "text": "Cut…"}
TWARC = {
    "page.jsonl": lines(
        {
            "data": [
                _V2
                | {"note_post": {"text": "Whole"}}
                | {"referenced_posts": [{"type": "replied_to", "id": "5"}]}
            ],
            "includes": {"users": [{"id": "9", "username": "ann"}]},
        },
        {"data": [{"id": "9", "username": "ann", "created_at": TIME}], "__twarc": {}},
    ),
    "posts.csv": "id,referenced_tweets.replied_to.id,created_at,text,author.username\n"
    f"1,,{TIME},Tea &amp; cake\\nNow,ann\n",
    "users.csv": "id,created_at,username,description,public_metrics.followers_count\n"
    f"9,{TIME},ann,About me,7\n",
    "users.jsonl": lines(
        {"id_str": "9", "screen_name": "ann", "created_at": TWEETED, "followers_count": 7}
    ),
}


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, "utf-8")
    return folder
