"""Studies are kept, tried, compared, adopted, repeated, bundled and reached by deletions.

They are in one file because they share one study.
"""

import base64
import io
import json
import re
import zipfile
from datetime import timedelta
from pathlib import Path

import dagster as dg
import numpy as np
import polars as pl
import pytest

import nextpoll
from nextpoll.errors import NextpollError
from nextpoll.scheduling.registry import policy_named
from nextpoll.scheduling.replay import poll_times as replayed_times
from nextpoll.study.curve import BATCHED
from nextpoll.study.draws import Draws
from nextpoll.study.options import StudyOptions
from nextpoll.study.setting_up import study_under
from nextpoll.study.tables import STUDY_TABLES
from nextpoll.times import DAY
from pipelines.instance import open_instance
from pipelines.jobs import study as jobs
from pipelines.launch import launch
from tests.support.blogs import Blog, Blogs
from tests.support.histories import START, feed_times, generated_posts
from tests.support.platforms import Clock
from tests.support.polling import configure, follow, poll, poll_times, schedule_of
from warehouse.study.bundles import MANIFEST, POSTS, TEXT, Bundle
from warehouse.study.desks import drafting, new_record
from warehouse.study.plans import read_plan
from warehouse.study.shelf import Shelf
from warehouse.study.snapshots import freeze_snapshot
from warehouse.study.starting import started
from warehouse.workspace import Workspace

MANUAL = (Path(__file__).parents[3] / "docs" / "policies.md").read_text()
FEED = "author-feed{}<&>".format


def listed(cli):
    return [
        json.loads(row) for row in cli("export", "studies", "--format", "jsonl").out.splitlines()
    ]


def exports(cli, study):
    return {name: cli("export", name, "--study", study).out for name in STUDY_TABLES}


def live_files(workspace):
    paths = [
        *workspace.home.glob("artifacts/*/default.parquet"),
        *workspace.home.glob("reports/*/*.*"),
    ]
    return {path: path.read_bytes() for path in paths}


def files_holding(workspace, word):
    def content(path):
        if path.suffix == ".parquet":
            return pl.read_parquet(path).write_ndjson() + str(pl.read_parquet_metadata(path))
        text = path.read_text()
        return text + str([*map(base64.b64decode, re.findall(r"base64,([\w+/=]+)", text))])

    paths = [p for kind in ("artifacts", "reports") for p in (workspace.home / kind).rglob("*.*")]
    return [path for path in paths if path.is_file() and word in content(path)]


def test_a_trial_shares_what_it_can_and_is_compared_adopted_and_forgotten(
    studied, cli, monkeypatch
):
    before, (first,) = live_files(studied), listed(cli)
    monkeypatch.setattr("nextpoll.scheduling.policy.Policy.fitted", None)

    tried = cli("run", "--trial", "cheap", "--budget", 2)

    assert live_files(studied) == before
    assert re.findall(r"Replaying (\S+)\.", tried.err).count("forecast") == 1
    assert not re.search("Validating|Replaying ttl|Training|Sweeping", tried.err)
    assert len(list(studied.home.glob("artifacts/studies/default/posts/*"))) == 1
    cheap = nextpoll.read_study("cheap")
    inherited = {"window": 20, "seed": 3, "lag_seconds": 120, "objective": "feeds"}
    assert cheap.settings.items() >= {"budget": 2, **inherited}.items()
    assert set(cheap.table("polling_plan")["feed_id"]) == set(map(FEED, range(36)))
    assert cheap.table("curve_points").filter(policy="forecast")["polls_per_feed_day"].max() > 18
    prices = [
        set(nextpoll.read_study(s).table("budget_curve").filter(policy="forecast")["price"])
        for s in ("live", "cheap")
    ]
    assert len(prices[0] & prices[1]) >= 3
    assert len(list(studied.home.glob("artifacts/studies/default/curve_replays/*"))) == 1
    assert [(row["label"], row["live"]) for row in listed(cli)] == [(None, True), ("cheap", False)]
    with open_instance(studied) as instance:
        shown = instance.get_latest_materialization_event(dg.AssetKey("report"))
    assert shown.asset_materialization.metadata["study"].value == first["study_id"]
    assert "already" in cli("run", "--trial", "cheap", status=1).err

    finding, path = cli("compare", "live", "cheap").out.splitlines()
    page = Path(path.removeprefix("Report: "))
    assert re.search(r"fewer polls .* later\. .*\(paired 95% interval .*, on 14 feeds", finding)
    assert re.findall(r'data-label="Setting">(\w+)', page.read_text()) == ["budget"]

    adopted = cli("adopt", "cheap").out
    assert "budget from 6 to 2" in adopted and f"'nextpoll adopt {first['study_id']}'" in adopted
    assert read_plan(studied.artifacts, "default").budget == 2
    assert (cheap.folder / "index.html").read_bytes() == live_files(studied)[
        studied.home / "reports/default/index.html"
    ]
    assert "is the live plan" in cli("forget", "cheap", status=1).err

    cli("adopt", first["study_id"])
    cli("forget", "cheap")
    assert live_files(studied) == before
    assert listed(cli) == [first]
    assert not cheap.folder.exists() and not page.exists()
    assert len(list(studied.home.glob("artifacts/studies/default/budget_curve/*"))) == 1


def test_accounts_of_a_platform_are_studied_with_its_batches(studied, cli, tmp_path):
    def facts():
        return freeze_snapshot(studied.database, studied.artifacts, "default", "tried").facts

    assert nextpoll.read_study().settings["batch"] is None
    with studied.database.write() as connection:
        connection.exec_driver_sql("UPDATE feeds SET platform = 'bluesky', source = feed_id")
    batched = cli("run", "--trial", "batched").out

    study = nextpoll.read_study("batched")
    summaries = study.table("policy_summaries")
    alone, probed = (summaries.filter(policy=n).row(0, named=True) for n in ("forecast", BATCHED))
    assert f"With batches of 25, at {probed['polls_per_feed_day']:.1f} requests" in batched
    assert probed["delay_ratio"] < alone["delay_ratio"]
    assert len(study.table("curve_points").filter(policy=BATCHED)) == 5
    assert f"Mean delay with {BATCHED}" in (study.folder / "index.html").read_text()
    assert BATCHED in (study.folder / "figures/curve-mean-delay.csv").read_text()
    posts = study.table("snapshot").with_columns(pl.col("time").dt.epoch("s")).drop("visible_at")
    given = (study_under(StudyOptions(batch=n), posts, 37, Draws(0), print, 25) for n in (1, 5))
    assert [each.settings.batch for each in given] == [None, 5]
    cli("bundle", "batched", "--output", tmp_path / "study.zip")
    assert Bundle(tmp_path / "study.zip").study.options["batch"] == 25

    with studied.database.write() as connection:
        connection.exec_driver_sql("UPDATE feeds SET base_url = key % 10")
    assert facts()["platform"] == {"name": "bluesky", "feeds_per_server": 4}
    with studied.database.write() as connection:
        connection.exec_driver_sql("UPDATE feeds SET platform = 'web' WHERE key % 5 = 0")
    assert "platform" not in facts()


def test_two_studies_at_once_keep_apart_and_an_old_one_is_repeated(
    studied, cli, tmp_path, monkeypatch
):
    (first,), run_stages, inner = listed(cli), jobs._run_stages, []
    old = exports(cli, "live")
    generated_posts(1, seed=9).write_csv(tmp_path / "more.csv")
    cli("import", tmp_path / "more.csv")
    # Nothing of the old study may be taken over, or its repetition would prove nothing.
    monkeypatch.setattr("warehouse.study.desks.code_version", lambda: "other")
    monkeypatch.setattr("assets.study.replay.code_version", lambda: "other")
    configure(studied, "[study]\nkeep = 2")

    def with_another_before_its_end(*arguments):
        monkeypatch.setattr(jobs, "_run_stages", run_stages)
        run_stages(*arguments)
        inner.append(jobs.run_study(studied, "default", StudyOptions(budget=24, sample_size=3)))

    monkeypatch.setattr(jobs, "_run_stages", with_another_before_its_end)
    repeated = cli("run", "--from", first["study_id"])

    assert "Replaying ttl-0.1" in repeated.err
    assert exports(cli, "live") == old
    assert inner[0].study.settings["budget"] == 24
    assert inner[0].study.snapshot != first["snapshot"]
    (change,) = inner[0].notes
    assert re.search("budget from 6 to 24, window from 20 to 50, seed from 3 to 0", change)
    assert "objective from feeds to posts, tags from quokka to none, lag from 2m to none" in change
    assert "budget from 24 to 6" in repeated.out
    assert [(row["budget"], row["live"]) for row in listed(cli)] == [(24, False), (6, True)]
    assert len(list(studied.home.glob("reports/default/studies/*"))) == 2


def test_pruning_spares_the_live_study_and_what_a_running_one_needs(studied, cli):
    shelf = Shelf(studied, "default")
    (first,) = shelf.studies()
    configure(studied, "[study]\nkeep = 0")
    with started(shelf, StudyOptions(), None, None, print) as draft:
        shelf.files.write_bytes(
            theirs := f"replay/{draft.freeze().origin['snapshot']}-x.parquet", b""
        )
        shelf.prune()
        assert shelf.files.exists(theirs)

    shelf.prune()

    assert not shelf.files.exists(theirs)
    assert shelf.studies() == [first]
    assert exports(cli, "live").keys() == STUDY_TABLES.keys()


def test_a_bundle_with_pseudonyms_gives_equal_tables_elsewhere(studied, cli, tmp_path, monkeypatch):
    bundle = tmp_path / "study.zip"
    said = cli("bundle", "live", "--output", bundle, "--pseudonymise").out
    names = set(STUDY_TABLES) - {"snapshot", "validation", "classifiers", "strategy_comparison"}
    names.remove("strategy_summaries")
    theirs = {name: cli("export", name, "--pseudonymise").out for name in [*names, "classifiers"]}
    monkeypatch.setenv("NEXTPOLL_HOME", str(tmp_path / "reviewer"))

    repeated = cli("run", bundle).out

    with zipfile.ZipFile(bundle) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not re.search(rb"(?i)author|status\d|zyzzyva|quokka", content)
    assert "All 14 tables of results equal the bundle's." in repeated
    assert all("random forest with text, XGBoost with text" in each for each in (said, repeated))
    assert {name: cli("export", name).out for name in names} == {n: theirs[n] for n in names}
    assert cli("export", "classifiers").out.splitlines() == [
        row for row in theirs["classifiers"].splitlines() if "with text" not in row
    ]
    assert [row["live"] for row in listed(cli)] == [True]
    assert nextpoll.read_study().table("snapshot")["visible_at"].count() == 36 * 56 // 5 + 1

    shelf = Shelf(Workspace.from_environment(), "default")
    forged = changed(
        bundle, {"tables/curve_points.csv": lambda old: old.replace(b",0.", b",1.", 1)}
    )
    assert (
        "DIFFER from the bundle's: curve_points."
        in Bundle(forged).checked_against(shelf, shelf.live())[0]
    )


def changed(bundle, changes):
    path = bundle.with_name("changed.zip")
    with zipfile.ZipFile(bundle) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in dict.fromkeys([*old.namelist(), *changes]):
            content = old.read(name) if name in old.namelist() else b""
            new.writestr(name, changes.get(name, bytes)(content))
    return path


def with_manifest(**values):
    return {MANIFEST: lambda old: json.dumps({**json.loads(old), **values})}


def test_a_bundle_with_text_has_the_snapshot_and_runs_and_unpacks_nothing(studied, cli, tmp_path):
    cli("bundle", "live", "--output", bundle := tmp_path / "study.zip", "--with-text")
    (studied.home / "theirs.py").write_text("raise SystemExit('This ran.')")
    odd = with_manifest(options={"policies": ["theirs.py:f"]}, policies={"theirs": "1"})
    shelf, warnings = Shelf(studied, "default"), []
    original = shelf.read("posts", shelf.live().snapshot)
    path = changed(bundle, {**odd, "../../out.txt": lambda _: b"out"})

    with started(shelf, StudyOptions(), None, path, warnings.append) as draft:
        study, snapshot = draft.record(), draft.freeze()

    assert (study.label, study.policies, study.options["policies"]) == ("bundle-1", {}, [])
    assert warnings == ["The policy 'theirs' is not set up here, and is left out."]
    tagged = original.table["feed_id"] != FEED(36)
    assert snapshot.table.drop("post_id").equals(original.table.filter(tagged).drop("post_id"))
    assert pl.concat(snapshot.texts()).equals(pl.concat(original.texts()).filter(tagged))
    assert not list(tmp_path.parent.rglob("out.txt"))


def test_a_damaged_or_oversized_bundle_is_refused_in_a_line(studied, cli, tmp_path):
    cli("bundle", "live", "--output", bundle := tmp_path / "study.zip", "--with-text")
    faults = {
        "Upgrade nextpoll": with_manifest(format=99),
        "'window' is not": with_manifest(options={"window": 0}),
        "'places.0' is not valid": with_manifest(places=[[1]]),
        "damaged": {MANIFEST: lambda _: b"[" * 100_000},
        "other columns": {POSTS: lambda _: b"a,b\n"},
        "a row is not valid": {POSTS: lambda old: old + b"36,1,1,1,1\n"},
        "do not match": {TEXT: lambda old: old + b"null\n"},
        "text.jsonl .* damaged": {TEXT: lambda old: b"{}" + old[old.index(b"\n") :]},
        "unpacks to more than": {TEXT: lambda _: bytes(100_000_000)},
    }
    for cause, changes in faults.items():
        (line,) = cli("run", changed(bundle, changes), status=1).err.splitlines()
        assert re.search(cause, line)

    assert "Name it alone" in cli("run", bundle, "--from", "live", status=1).err
    bundle.write_bytes(bundle.read_bytes()[:5000])
    assert "cut short" in cli("run", bundle, status=1).err
    assert len(listed(cli)) == 1


def test_a_pseudonymised_export_keeps_the_split(studied, cli, tmp_path):
    cli("export", "posts", "--tag", "quokka", "--pseudonymise", "-o", posts := tmp_path / "a.csv")
    expected = pl.read_csv(io.StringIO(cli("export", "feed_split", "--pseudonymise").out))

    cli("import", posts, "--name", "copy")
    settings = {"feed_split": StudyOptions(seed=3)}
    launch(studied, "prepare_study", "copy", settings, assets=["posts", "feed_split"])

    split = pl.read_parquet(studied.home / "artifacts/feed_split/copy.parquet")
    assert split["feed_id", "set"].equals(expected["feed_id", "set"])


def test_deleting_and_expiring_reach_kept_studies(studied, cli, tmp_path):
    (first,), study = listed(cli), nextpoll.read_study()
    (named, *_) = re.findall(
        r"data-feed>author-feed(\d+)", (study.folder / "index.html").read_text()
    )
    cli("expire", "--days", 1)
    assert files_holding(studied, "zyzzyva")

    cli("expire", "--days", 0)
    assert files_holding(studied, "zyzzyva") == []
    assert "without text" in cli("bundle", "live", "-o", bundle := tmp_path / "a.zip").out
    assert "no text left" in cli("bundle", "live", "-o", bundle, "--with-text", status=1).err

    assert len(files_holding(studied, f"feed{named}<")) > 50
    shelf = Shelf(studied, "default")
    with drafting(shelf, new_record(shelf)) as running:
        cli("delete", FEED(named))
        with pytest.raises(NextpollError, match="deleted meanwhile"):
            running.freeze()
    assert files_holding(studied, f"feed{named}<") + files_holding(studied, f"feed{named}&") == []

    other = 1 if named == "0" else 0
    cli("delete", FEED(other), "--post", f"status{56 * other}")
    assert files_holding(studied, f'"status{56 * other}"') == []
    study = nextpoll.read_study()
    assert (
        study.table("feed_split")["posts"].sum() == len(study.table("snapshot")) - 56 == 35 * 56 - 1
    )
    assert listed(cli) == [first]
    assert len(read_plan(studied.artifacts, "default").assigned) == 35
    assert "Nobody could" in cli("bundle", "live", "-o", bundle, status=1).err
    with started(shelf, StudyOptions(), None, "live", (warnings := []).append) as draft:
        assert len(draft.freeze().table) == 36 * 56 - 1
    assert "may not come out as it did" in warnings[0]


def test_the_manuals_policy_is_replayed_studied_and_polled(studied, cli):
    code, settings = re.findall(r"```\w+\n(.*?)```", MANUAL.partition("## Your own")[2], re.S)[:2]
    (studied.home / "mine.py").write_text(code)
    configure(studied, f"{settings}[polling]\nkeep_poll_days = 10000")
    posts = nextpoll.read_study().table("snapshot").filter(pl.col("feed_id") != FEED(36))

    cli("run", "--trial", "mine", "--policy", "static-30m")

    study = nextpoll.read_study("mine")
    exec(code, scope := {})
    replayed = nextpoll.replay(posts, scope["backoff"], window=20, lag=timedelta(minutes=2)).feeds
    studied_feeds = study.table("replay").filter(policy="backoff", protocol="published")
    assert replayed["feed_id", "requests"].equals(
        studied_feeds["feed_id", "requests"].sort("feed_id")
    )
    rows = re.findall(r'data-label="Policy">([\w-]+)', (study.folder / "index.html").read_text())
    assert {"backoff", "static-30m"} <= set(rows)

    times = feed_times(np.random.default_rng(1), posts=60, per_day=4)
    clock = Clock(int(times[29]) + 1)
    end = clock.now + 2 * DAY
    with Blogs({"blog": Blog(times.tolist(), paging="wordpress")}, clock) as server:
        server.watched_in(studied)
        cli("override", server.address("blog"), "--policy", "backoff")
        follow(studied, clock, end)
    expected = replayed_times(policy_named("backoff"), times)
    assert poll_times(studied)["blog"] == expected[expected <= end].tolist()
    assert len(poll_times(studied)["blog"]) > 8


def test_the_poller_outlives_a_policy_that_fails_or_has_gone(workspace, cli):
    (file := workspace.home / "mine.py").write_text("def faulty(posts):\n    return posts[99]")
    configure(workspace, '[study]\npolicies = ["mine.py:faulty"]')
    with Blogs({"blog": Blog([START - DAY])}, clock := Clock(START)) as server:
        server.watched_in(workspace)
        cli("override", server.address("blog"), "--policy", "faulty")
        poll(workspace, clock)
        file.unlink()
        clock.now += DAY
        poll(workspace, clock, everything=True)

    assert poll_times(workspace)["blog"] == [START, START + DAY]
    assert schedule_of(workspace, "blog").policy == "forecast"


def test_the_report_has_one_answer_its_figures_as_files_and_reads_on_a_phone(studied_home, page):
    folder = nextpoll.read_study(home=studied_home).folder
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((folder / "index.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")

    text = page.inner_text("main")
    assert len(re.findall(r"\b[Uu]se (forecast|indhist|ttl|the best|the plan)", text)) == 1
    assert "least loss in hindsight" not in text
    assert "twelve" not in page.inner_text(".answer")
    overflowing = (
        "[...document.querySelectorAll('html, .scroll')].filter(e => e.scrollWidth > e.clientWidth)"
    )
    assert page.evaluate(f"{overflowing}.map(each => each.innerText.slice(0, 80))") == []
    figures = sorted(folder.glob("figures/*.svg"))
    assert len(figures) == page.locator("img").count() > 20
    narrowest = page.evaluate("Math.min(...[...document.images].map(image => image.width))")
    for figure in figures:
        svg = figure.read_text()
        scale = narrowest / float(re.search(r'viewBox="0 0 ([\d.]+)', svg)[1])
        assert scale * min(map(float, re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svg))) >= 8
        assert figure.with_suffix(".csv").read_text().count("\n") >= 1
