import csv
import io
import json
from datetime import UTC, date, datetime, time

import openpyxl
import polars as pl
import pytest

from nextpoll.errors import NextpollError
from nextpoll.times import iso
from pipelines.cli.importing import import_files as import_command
from tests.support import CASES
from tests.support.cases import as_in
from tests.support.post_files import read_posts
from warehouse.datasets import dataset_names, dataset_revision
from warehouse.imports.options import ImportOptions
from warehouse.imports.sample import SAMPLE_OPTIONS, sample_path
from warehouse.imports.store import ImportCounts, import_files
from warehouse.reading import delimited
from warehouse.study.snapshots import freeze_snapshot, in_snapshot_order

NOW = 1_800_000_000
TIME, SECONDS = "2024-03-16T14:05:00Z", 1_710_597_900


@pytest.fixture
def file(tmp_path):
    def write(content, name="posts.csv"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return write


def store(workspace, *paths, dataset="default", now=NOW):
    return import_files(workspace.database, dataset, dict.fromkeys(paths, ImportOptions()), now)


def snapshot(workspace, dataset="default"):
    frozen = freeze_snapshot(workspace.database, workspace.artifacts, dataset)
    return frozen.table.with_columns(pl.concat(frozen.texts()))


def content_hash(workspace, dataset):
    return freeze_snapshot(workspace.database, workspace.artifacts, dataset).origin["snapshot"]


@pytest.mark.parametrize("case", sorted((CASES / "imports").iterdir()), ids=lambda case: case.name)
def test_case(workspace, case):
    expected = json.loads((case / "expected.json").read_text("utf-8"))
    (path,) = case.glob(expected.get("file", "[!e]*"))
    flags = dict(zip(*[iter(expected.get("options", ()))] * 2, strict=True))
    options = ImportOptions(**{flag.removeprefix("--"): value for flag, value in flags.items()})

    if "error_mentions" in expected:
        with pytest.raises(NextpollError, match="row 2") as refusal:
            store(workspace, path)
        assert all(mention in str(refusal.value) for mention in expected["error_mentions"])
        with pytest.raises(NextpollError, match="has no posts"):
            snapshot(workspace)
        return
    import_files(workspace.database, "default", {path: options}, NOW)
    stored = snapshot(workspace).with_columns(feed="feed_id").to_dicts()
    assert as_in(expected["posts"], stored) == as_in(expected["posts"], expected["posts"])


@pytest.mark.postgres
def test_rows_without_ids_are_stored_once_however_files_overlap(workspace, file, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 20)
    twin, other, later = f"a,{TIME},", f'a,{TIME},"\\N, ""é"""', "b,2024-04-01T00:00:00Z,"
    first = file("\n".join(["feed,time,text", twin, other, twin]), "first.csv")
    second = file("\n".join(["feed,time,text", later, twin, twin, other]), "second.csv")

    assert store(workspace, first) == ImportCounts(new_posts=3, new_feeds=1)
    assert store(workspace, first) == ImportCounts(known_posts=3)
    with workspace.database.read() as connection:
        assert dataset_revision(connection, "default") == 1
    assert store(workspace, second) == ImportCounts(new_posts=1, known_posts=3, new_feeds=1)
    stored = snapshot(workspace)
    assert stored.equals(in_snapshot_order(read_posts(second), NOW).select(stored.columns))


def test_derived_ids_never_change(file):
    path = file(f"feed,time,text\na,{TIME},\na,{TIME},\na,{TIME},Hello\n")

    assert read_posts(path)["post_id"].to_list() == [
        "t1710597900",
        "t1710597900.2",
        "t1710597900-600c62821428",
    ]


@pytest.mark.postgres
def test_the_hash_follows_the_posts_and_not_how_they_came(workspace, file):
    one = file(f"feed,id,time\nb,1,{TIME}\na,2,{TIME}\n", "one.csv")
    two = file(f"feed,id,time\na,1,{TIME}\n", "two.csv")
    store(workspace, one, dataset="x")
    store(workspace, two, one, dataset="y", now=NOW + 1)
    before = content_hash(workspace, "x")
    store(workspace, two, dataset="x")

    assert before != content_hash(workspace, "x") == content_hash(workspace, "y")


def test_one_refused_file_stores_none_of_the_others(workspace, file):
    good, bad = file(f"feed,time\na,{TIME}\n"), file("feed,time\na,1/2/2024\n", "bad.csv")

    with pytest.raises(NextpollError, match=r"bad\.csv, row 2"):
        store(workspace, good, bad)
    with workspace.database.read() as connection:
        assert dataset_names(connection) == []


def test_a_date_in_a_later_batch_settles_the_order_of_earlier_ones(file, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 5)

    said = []

    posts = read_posts(file("feed,date\na,1/2/2024\na,3/2/2024\na,13/2/2024\n"), warn=said.append)

    assert "day first, because of '13/2/2024'" in said[0]
    assert iso(posts["published_at"][0]) == "2024-02-01T00:00:00Z"


def test_the_command_counts_and_lists_skipped_rows_and_reads_its_own_export(cli, file, tmp_path):
    rows = [
        f"a,1,{TIME},=1+1",
        f"a,1,{TIME},",
        f",2,{TIME},",
        "a,3,soon,",
        "a,4,,",
        f"a,5,{TIME},x,y",
    ]
    path = file("\n".join(["Who,Id,When,Text", *rows]))
    arguments = ("import", path, "--feed-column", "who", "--time-column", "when")

    cli(*arguments)
    again = cli(*arguments)
    skipped = list(csv.DictReader(io.StringIO(cli("export", "skipped").out)))
    cli("export", "posts", "--output", tmp_path / "out.csv")
    cli("import", tmp_path / "out.csv", "--name", "copy")

    assert "Taking 'Who' as feed_id, 'When' as published_at, 'Id' as post_id." in again.err
    assert "0 new posts" in again.out
    assert "rows skipped: 5" in again.out
    assert "row 5 ('soon'): its time cannot be read" in again.err
    assert [row["row"] for row in skipped] == ["3", "4", "5", "6", "7"]
    assert len({row["reason"] for row in skipped}) == 5
    assert cli("export", "posts", "--name", "copy").out == cli("export", "posts").out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("feed,time\n", "no rows"),
        ("feed,time\na,soon\n", r"row 2 \('soon'\).*--date-format"),
        (f"time,text\n{TIME},x\n", "no column 'feed_id'.*--feed"),
        (f"feed;id;time\na;1,76543E+18;{TIME}\n", "row 2.*rounded"),
        (f"feed,id,time\na,1765430000000000000,{TIME}\na,1765431234567890000,{TIME}\n", "rounded"),
        (f"feed,time\n1.2E+14,{TIME}\n", "feed_id.*rounded"),
        (f'[{{"feed": "a", "id": 1.76543e18, "time": "{TIME}"}}]', "rounded"),
    ],
)
def test_a_useless_file_is_refused(file, content, message):
    with pytest.raises(NextpollError, match=message):
        read_posts(file(content))


def test_feeds_that_look_alike_are_pointed_out(file):
    read_posts(file(f"feed,time\nAnn,{TIME}\n@ann,{TIME}\n"), warn=(warnings := []).append)

    assert "'@ann' and 'Ann' are kept apart" in warnings[0]


def test_ids_keep_their_digits(file):
    ids = ["12.0", "1e10345", "1765790000123450000", "1765790000123456789", '"=""007"""', "NA"]
    path = file("id,time\n" + "".join(f"{id_},{TIME}\n" for id_ in ids))

    posts = read_posts(path, ImportOptions(feed="a"))

    assert posts["post_id"].to_list() == ["12", *ids[1:4], "007", "t1710597900"]


def test_typed_cells_of_workbooks_and_parquet(tmp_path):
    def sheet(*rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "posts.xlsx")
        return tmp_path / "posts.xlsx"

    moment = datetime(2024, 3, 16, 14, 5, tzinfo=UTC)
    header, long_id = ["Feed", "Id", "Date", "Time"], 1765790000123456789
    rows = [[7, 1, moment.replace(tzinfo=None)], [7, str(long_id), date(2024, 3, 16), time(14, 5)]]
    typed = pl.DataFrame({"user": [{"id": 7}] * 2, "id": [1, long_id], "created_at": [moment] * 2})
    typed = typed.with_columns(pl.col("created_at").dt.convert_time_zone("Asia/Tokyo"))
    typed.write_parquet(tmp_path / "posts.parquet")

    for path in (sheet(header, *rows), tmp_path / "posts.parquet"):
        posts = read_posts(path).select("feed_id", "post_id", "published_at")
        assert posts.rows() == [("7", "1", SECONDS), ("7", str(long_id), SECONDS)]
    with pytest.raises(NextpollError, match=r"row 4.*1\.76579\d+E\+18.*rounded"):
        read_posts(sheet(header, *rows, [7, long_id, TIME]))


V1 = {
    "id": 1769001234567890200,
    "id_str": "1769001234567890123",
    "created_at": "Sat Mar 16 14:05:00 +0000 2024",
    "full_text": "Tea &amp; cake",
    "in_reply_to_status_id_str": "5",
    "source": "<a>Web</a>",
}
V2 = {
    "id": V1["id_str"],
    "created_at": "2024-03-16T14:05:00.000Z",
    "author_id": "9",
    "text": "Tea &amp; cake",
    "referenced_tweets": [{"type": "replied_to", "id": "5"}],
}
WITH_USER = V1 | {"user": {"id_str": "9", "screen_name": "ann", "created_at": "2009-01-01"}}
PAGE = {"data": [V2], "includes": {"users": [{"id": "9", "username": "ann"}], "tweets": [V2]}}
X_EXPORTS = {
    "v1.jsonl": json.dumps(WITH_USER) + "\n",
    "search.json": json.dumps({"statuses": [WITH_USER], "search_metadata": {"count": 1}}),
    "v2.json": json.dumps(PAGE, indent=2),
    "twarc2.jsonl": f"{json.dumps(PAGE)}\n{json.dumps({'meta': {'result_count': 0}})}\n",
    "flat.jsonl": json.dumps(V2 | {"author": {"username": "ann"}}),
    "tweets.js": f"window.YTD.tweets.part0 = {json.dumps([{'tweet': V1}], indent=2)}",
    "twarc.csv": "id,referenced_tweets.replied_to.id,author_id,created_at,text,author.username\n"
    f"{V1['id_str']},5,9,{TIME},Tea & cake,ann\n",
}


@pytest.mark.parametrize("name", X_EXPORTS)
def test_every_export_of_a_tweet_gives_the_same_post(file, name):
    file('window.YTD.account.part0 = [{"account": {"username": "ann"}}]', "account.js")

    posts = read_posts(file(X_EXPORTS[name], name), warn=pytest.fail)

    assert posts.select("feed_id", "post_id", "published_at", "text", "reply_to").rows() == [
        ("ann", V1["id_str"], SECONDS, "Tea & cake", "5")
    ]


def test_a_mastodon_outbox_has_posts_and_boosts(file):
    actor = "https://social.test/users/ann"
    note = {
        "id": f"{actor}/statuses/2",
        "published": TIME,
        "content": "<p>Tea &amp; <a href='/x'>cake</a></p><p>Now</p>",
        "inReplyTo": f"{actor}/statuses/1",
    }
    boost = {"id": f"{actor}/statuses/3/activity", "published": TIME, "object": "https://b.test/9"}
    items = [{"type": "Create", "object": note}, {"type": "Announce", **boost}]
    public = {"actor": actor, "to": ["https://www.w3.org/ns/activitystreams#Public"]}
    outbox = {"type": "OrderedCollection", "orderedItems": [public | each for each in items]}

    posts = read_posts(file(json.dumps(outbox), "outbox.json"))

    assert posts.select("feed_id", "post_id", "text", "reply_to", "repost_of").rows() == [
        ("ann@social.test", "2", "Tea & cake\nNow", "1", None),
        ("ann@social.test", "3", None, None, "https://b.test/9"),
    ]


def test_crowdtangle_rows_keep_their_id_when_the_text_is_edited(file):
    export = (
        "Page Name,User Name,Facebook Id,Page Created,Post Created,Post Created Date,URL,Message\n"
        "Ann,ann,1,2009-01-01,2024-03-16 10:05:00 EDT,2024-03-16,https://facebook.com/1/posts/2,Hi\n"
        "Bob,,3,2009-01-01,2024-03-16 15:05:00 CET,2024-03-16,https://facebook.com/3/posts/4,Hi\n"
    )

    posts, edited = read_posts(file(export)), read_posts(file(export.replace("Hi", "Hello")))

    assert posts.select("feed_id", "published_at").rows() == [("ann", SECONDS), ("3", SECONDS)]
    assert posts["post_id"].equals(edited["post_id"])


def test_a_broken_json_line_costs_only_itself(file):
    line = json.dumps({"feed": "a", "time": TIME, "text": "half \ud83d"})
    path = file(f"{line[:20]}\n{line}\n{line}\n{line[:30]}", "posts.jsonl")

    posts = read_posts(path, warn=(warnings := []).append)

    assert posts.height == 2
    assert warnings == [f"{path}: skipped row 1 and 1 more like it: it is not valid JSON."]


def test_the_sample_keeps_messages_of_the_same_minute_apart():
    posts = read_posts(sample_path(), SAMPLE_OPTIONS, warn=pytest.fail)

    assert posts.n_unique(["feed_id", "post_id"]) == 59_835
    assert iso(posts["published_at"][0]) == "2004-04-15T14:56:00Z"


def test_the_sample_is_never_mixed_with_a_users_posts(workspace, cli, file):
    mine = file(f"feed,time,platform\n1,{TIME},Sample\n")
    assert "59,835 new posts" in import_command(workspace, "default", [], {})
    with pytest.raises(NextpollError, match="nothing to import into 'typo'"):
        import_command(workspace, "typo", [], {})

    assert "replace the built-in sample" in cli("import", mine).err
    assert "--name of its own" in cli("import", "--sample", status=1).err
    assert "replace" not in cli("import", mine).err
    assert snapshot(workspace).height == 1
