"""Lists what the columns of post files are usually called, the most telling name first."""

from functools import cache

from warehouse.imports.options import ImportOptions
from warehouse.reading.columns import Columns, plain
from warehouse.reading.sources import Warn

_NAMES = {
    "feed_id": """feed_id feed feed_url feed_name screen_name user.screen_name author.username
        account.acct username handle account account_id account_name author.handle author_id
        user_id user.id_str page_id facebook_id page_name group_name page channel_id channel
        channel_name channel_title profile_id profile subreddit user user.username user.id author
        author_name source_id source sender site blog publisher from.id from""",
    # CrowdTangle leaves the user name empty for pages that have none.
    "other_feed_id": "facebook_id page_name group_name",
    "post_id": """post_id tweet_id status_id id_str message_id item_id entry_id video_id guid id
        uri""",
    "published_at": """published_at published pub_date published_date publish_date date_published
        publication_date publish_time published_time status_published posted_at posted
        post_created created_at created_utc created_time create_time timestamp timestamp_ms
        timestamp_utc datetime post_date post_time tweet_created_at created created_date date_utc
        date time_utc time ts epoch unix_time sent_at datum fecha""",
    "clock": "time time_of_day post_time uhrzeit hora",
    "zone": "timezone tz",
    "first_seen_at": "first_seen_at",
    "visible_at": "visible_at",
    "title": "title headline",
    "text": """text full_text message status_message content raw_content body tweet tweet_text
        post_text selftext caption record.text description summary""",
    "url": "url permalink post_url permalink_url tweet_url status_url link",
    "author": "author author.username author.handle author_name screen_name username",
    "reply_to": """reply_to in_reply_to in_reply_to_id in_reply_to_status_id_str
        in_reply_to_status_id reply_to_id reply_to_status_id referenced_tweets.replied_to.id""",
    "repost_of": """repost_of retweet_of retweeted_status_id retweet_status_id reblog_of
        referenced_tweets.retweeted.id reblog.id""",
    "platform": "platform",
    # These only show that twarc wrote the file, and whether of accounts.
    "twarc": "__twarc.retrieved_at referenced_tweets.replied_to.id referenced_tweets.retweeted.id",
    "followers": "public_metrics.followers_count",
}
_REMEDIES = {
    "feed_id": "Name it with --feed-column, or put every row in one feed with --feed.",
    "published_at": "Name the column of times with --time-column.",
    "post_id": "Check --id-column.",
    "text": "Check --text-column.",
}


def post_columns(options: ImportOptions, say: Warn, taken: dict[str, str]) -> Columns:
    """Describe the wanted columns. The file's name for each is put in ``taken``.

    Those taken under other names are also said, as names can mislead.
    """

    def tell(found: dict[str, str]) -> None:
        taken.update(found)
        told = [column for column in _REMEDIES if plain(found.get(column, column)) != plain(column)]
        if told:
            say_once(f"Taking {', '.join(f'{found[column]!r} as {column}' for column in told)}.")

    say_once = cache(say)
    names = {column: usual.split() for column, usual in _NAMES.items()}
    chosen = {
        "feed_id": options.feed_column,
        "published_at": options.time_column,
        "post_id": options.id_column,
        "text": options.text_column,
    }
    given = {column: [name] for column, name in chosen.items() if name}
    if options.feed:
        names["feed_id"] = []
    required = dict.fromkeys(["published_at", *([] if options.feed else ["feed_id"]), *given])
    if (options.id_column or "").lower() == "none":
        given["post_id"] = []
        del required["post_id"]
    return Columns(names | given, list(required), remedies=_REMEDIES, on_found=tell)
