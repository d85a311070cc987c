"""Each platform's export, as the folder or zip file that it comes in. Nothing private gets in."""

import shutil
import zipfile

import pytest
from backports import zstd

from nextpoll.errors import NextpollError
from tests.support import exports
from tests.support.exports import LONG, SECONDS, written
from tests.support.post_files import read_posts
from warehouse.imports.options import ImportOptions
from warehouse.reading.archives import files_in
from warehouse.study.bundles import is_bundle

DOWNLOADS = {
    "x": (exports.X_ARCHIVE, "ann", ["RT @bob: Tea & cake", f"@bob {LONG}", "Typo"]),
    "mastodon": (exports.MASTODON_ARCHIVE, "ann@social.test", [None, "Tea"]),
    "telegram": (exports.TELEGRAM, "Desk", ["Tea #now"]),
    "facebook": (exports.FACEBOOK, "Zoë", ["Thé\nhttps://b.test/"]),
    "instagram": (exports.instagram(False), "ann", ["Thé", "Two", "Reel"]),
}


@pytest.mark.parametrize("form", ["folder", "zip", "zip of the folder"])
@pytest.mark.parametrize(("files", "feed", "texts"), DOWNLOADS.values(), ids=DOWNLOADS)
def test_a_download_gives_its_public_posts(tmp_path, files, feed, texts, form):
    path = written(tmp_path / "download", files)
    if form != "folder":
        places = (path, ".") if form == "zip" else (tmp_path, "download")
        path = tmp_path / shutil.make_archive(tmp_path / "packed", "zip", *places)

    posts = read_posts(path)

    found = posts.select("feed_id", "published_at", "text").rows()
    assert sorted(found, key=str) == sorted(((feed, SECONDS, text) for text in texts), key=str)
    assert "Secret" not in str(posts.rows())


def test_only_an_archives_retweets_are_reposts(tmp_path):
    posts = read_posts(written(tmp_path, exports.X_ARCHIVE) / "data" / "tweets.js")

    reposts = dict(posts.select("post_id", "repost_of").rows())
    assert reposts.pop("1").startswith("@bob:")
    assert reposts == {"2": None, "4": None}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (exports.X_ARCHIVE, "data/direct-messages.js"),
        (exports.X_ARCHIVE, "data/twitter-circle-tweet.js"),
        (exports.FACEBOOK, "your_facebook_activity/messages/inbox/bob/message_1.json"),
        (exports.instagram(False), "your_instagram_activity/media/stories.json"),
        (exports.instagram(True), "."),
    ],
)
def test_what_is_private_is_refused_even_by_name(tmp_path, files, name):
    with pytest.raises(NextpollError, match=r"not public\. Only public posts"):
        read_posts(written(tmp_path, files) / name, ImportOptions(feed="any"))


def test_what_is_left_out_is_counted_and_listed(cli, tmp_path):
    path = written(tmp_path, exports.ZEESCHUIMER) / "posts.ndjson"

    said = cli("import", path, written(tmp_path / "telegram", exports.TELEGRAM))

    assert "Imported 4 new posts" in said.out and "rows skipped: 8" in said.out
    listed = cli("export", "skipped").out
    assert listed.count("it is not public") == 6 and "'9gag.com' are not read" in listed
    assert "Secret" not in listed + said.err
    assert read_posts(path).select("feed_id", "post_id", "published_at", "text").rows() == [
        ("ann", "1", SECONDS, "Whole"),
        ("tok", "3", SECONDS, "Dance"),
        ("gram", "C1", SECONDS, "Pic"),
    ]


def test_twarc_and_the_newer_names_of_x(tmp_path):
    folder = written(tmp_path, exports.TWARC)

    page = read_posts(folder / "page.jsonl", warn=(said := []).append)

    assert page.select("text", "reply_to").rows() == [("Whole", "5")]
    assert "an account, not a post" in said[0]
    assert read_posts(folder / "posts.csv")["text"].to_list() == ["Tea & cake\nNow"]
    for name in ("users.csv", "users.jsonl"):
        with pytest.raises(NextpollError, match="an account, not a post"):
            read_posts(folder / name)


def packed_like_a_dump(content):
    """With the window of 2 GB, which a stream declares however short it is."""
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(content.encode()) + packer.flush()


def test_a_reddit_dump(tmp_path):
    dump = packed_like_a_dump(exports.REDDIT["dump.jsonl"])
    (path := tmp_path / "RS.zst").write_bytes(dump)
    with pytest.raises(zstd.ZstdError, match="too much memory"):
        zstd.decompress(dump)

    assert read_posts(path).select("post_id", "title", "text", "url", "reply_to").rows() == [
        ("a", "Q & A", None, "https://www.reddit.com/r/a/", None),
        ("b", None, "Yes", None, "a"),
    ]
    assert set(read_posts(path, ImportOptions(feed_column="author"))["feed_id"]) == {"ann"}
    path.write_bytes(dump[:-9])
    with pytest.raises(NextpollError, match="damaged or cut short"):
        read_posts(path)


def test_a_folder_or_zip_file_of_something_else_is_explained(tmp_path):
    folder = written(tmp_path / "export", {"messages.html": "<html>", "css/style.css": ""})
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        archive.writestr("../../outbox.json", exports.MASTODON_ARCHIVE["outbox.json"])
        archive.writestr("other", "")

    with pytest.raises(NextpollError, match="JSON, not HTML"):
        read_posts(folder)
    with pytest.raises(NextpollError, match="tar archive"):
        read_posts(tmp_path / shutil.make_archive(tmp_path / "old", "gztar", folder))
    assert read_posts(tmp_path / "odd.zip").height == 2


@pytest.mark.parametrize("name", ["", ".", "\0osts.json"])
def test_a_zip_files_member_without_a_name_is_passed_over(tmp_path, name):
    nameless = zipfile.ZipInfo("other")
    nameless.filename = name
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        archive.writestr("outbox.json", exports.MASTODON_ARCHIVE["outbox.json"])
        with archive.open(nameless, "w"):
            pass

    assert files_in(tmp_path / "odd.zip") == [tmp_path / "odd.zip" / "outbox.json"]
    assert read_posts(tmp_path / "odd.zip").height == 2


@pytest.mark.parametrize("place", [6, 46], ids=["version", "name"])
def test_a_zip_file_whose_list_cannot_be_read_is_explained(tmp_path, place):
    path = tmp_path / "odd.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("é.json", "[]")
    content = path.read_bytes()
    place += content.index(b"PK\x01\x02")
    path.write_bytes(content[:place] + b"\xff" + content[place + 1 :])

    assert not is_bundle(path)
    with pytest.raises(NextpollError, match="packed in an unusual way"):
        read_posts(path)
