import csv
import io
import os
import signal
import subprocess
import time

import dagster as dg
import pytest

from nextpoll.errors import NextpollError
from pipelines.cli.asking import printable
from pipelines.definitions import defs
from pipelines.instance import open_instance
from pipelines.jobs.focus import answers_arrived
from pipelines.launch import launch, metadata_of
from tests.support import kill_group
from tests.support.crawls import by_url, exported
from tests.support.sites import serve_pages
from tests.support.topics import gated_magazine, magazine, run_round
from warehouse.focus import questions
from warehouse.focus.inputs import read_answers
from warehouse.focus.topics import topic_named


def next_prompt(process):
    shown = ""
    while not shown.endswith("[q]uit asking: "):
        shown += (character := process.stderr.read(1))
        assert character, shown
    return shown


def test_from_files_to_export_feeds_sweep_suggestions_and_a_reused_model(cli, workspace, tmp_path):
    made = magazine(size=45, mixed=6)
    for path in ("/30", "/31"):
        made.html[path] += f'<link rel="alternate" type="application/rss+xml" href="{path}.rss">'
    with serve_pages(made.html) as server:
        relevant, irrelevant, answers = made.files(tmp_path, server.url)
        lists = ["--relevant", relevant, "--irrelevant", irrelevant]
        done = cli("focus", *lists, "--answers", answers, "--delay", 0, "--feeds-to", "news")
        before = cli("export", "relevance").out
        report = cli("bands", "--answers", answers).out.strip()
        reused = run_round(workspace, {f"{server.url}/36": True}, name="again", model="default")

    rows = list(csv.DictReader(io.StringIO(before)))
    assert list(rows[0])[:4] == ["url", "relevant", "probability", "decided_by"]
    assert {row["decided_by"] for row in rows} == {"seed", "user", "model"}
    found = {row["url"] for row in rows if row["relevant"] == "true"}
    truly = {url for url, said in made.truth_at(server.url).items() if said}
    assert found >= {f"{server.url}/{number}" for number in range(0, 45, 3)}
    assert done.out.startswith(f"{len(found)} of {len(rows)} pages are relevant.")
    assert [row["feed_id"] for row in exported(workspace, "feeds", "news")] == [
        f"{server.url}/30.rss"
    ]
    assert reused["relevant"] >= 15

    sweep = workspace.artifacts.read_table("topics/default/band_sweep.parquet")
    (own,) = sweep.filter("in_use").to_dicts()
    assert own["precision"] == len(found & truly) / len(found)
    assert own["recall"] == len(found & truly) / len(truly)
    assert sweep["questions"][0] == 0 < own["questions"]
    assert report.endswith("bands.html")
    assert cli("export", "relevance").out == before

    cli("seeds", "anchors", "sails", "--count", 3, "--relevant", relevant)
    suggested = [line for line in relevant.read_text().splitlines() if line.startswith("http")]
    assert len(suggested) == 3
    assert all("anchor" in made.html[url.removeprefix(server.url)] for url in suggested)


def test_terminal_takes_answers_back_and_a_kill_loses_none(workspace, spawn, tmp_path):
    made = gated_magazine()
    with serve_pages(made.html) as server:
        relevant, irrelevant, _ = made.files(tmp_path, server.url)
        lists = ["--relevant", relevant, "--irrelevant", irrelevant]
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = spawn("focus", *lists, "--delay", 0, "--band", 0, 1, **pipes)

        def reply(text):
            """Answers the next prompt, and returns the URL that it was about."""
            shown = next_prompt(process)
            print(text, file=process.stdin, flush=True)
            return next(word for word in shown.split() if word.startswith(server.url))

        first = reply("what?")
        assert reply("n") == first
        reply("undo")
        assert reply("Y") == first
        skipped, last = reply("s"), reply("no")
        reply("")
        kill_group(process)

        with workspace.database.read() as connection:
            key = topic_named(connection, "default").key
            assert questions.stored_answers(connection, key) == {
                first: True,
                skipped: None,
                last: False,
            }
        assert run_round(workspace)["answered"] == 3

    decided_by = by_url(workspace, "relevance", "decided_by")
    assert [decided_by[url] for url in (first, skipped, last)] == ["user", "model", "user"]


def test_ctrl_c_at_the_prompt_ends_quietly(spawn, no_forks, tmp_path):
    made = gated_magazine()
    with serve_pages(made.html) as server:
        relevant, irrelevant, _ = made.files(tmp_path, server.url)
        lists = ["--relevant", relevant, "--irrelevant", irrelevant]
        process = spawn(
            *("focus", *lists, "--delay", 0, "--band", 0, 1),
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # The tests may run as a background job, which ignores the signal.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        next_prompt(process)
        os.killpg(process.pid, signal.SIGINT)

        assert not process.stderr.read().strip()
        assert process.wait() == 130


def test_without_input_the_round_ends_and_the_sensor_starts_the_next(cli, workspace, tmp_path):
    made = gated_magazine()

    def requested():
        with open_instance(workspace) as instance:
            context = dg.build_sensor_context(
                instance_ref=instance.get_ref(),
                resources={"workspace": workspace},
                definitions=defs,
            )
            return answers_arrived.evaluate_tick(context).run_requests

    def scope():
        with workspace.database.read() as connection:
            return topic_named(connection, "default").arguments["scope"]

    with serve_pages(made.html) as server:
        relevant, irrelevant, _ = made.files(tmp_path, server.url)
        lists = ["--relevant", relevant, "--irrelevant", irrelevant]
        options = ["--delay", 0, "--tunnel", 0, "--method", "default", "--scope", "domain"]
        assert "Questions waiting" in cli("focus", *lists, *options).err
        assert not requested()

        with workspace.database.write() as connection:
            key = topic_named(connection, "default").key
            number = questions.waiting_questions(connection, key)[0]
            questions.store_answer(connection, key, number, True, int(time.time()))
        (request,) = requested()
        result = launch(workspace, "focus", request.partition_key)
        assert metadata_of(result, "focused_pages")["relevant"] == 22
        assert not requested()

        assert scope() == "domain"
        cli("focus", "--scope", "host", "--ask", "later")
        assert scope() == "host"


def test_mistakes_get_one_line(cli, tmp_path):
    (tmp_path / "bad.txt").write_text("https://a.example/\nftp://b.example/\n")

    assert "no topic 'default' yet" in cli("focus", "--ask", "later", status=1).err
    assert "bad.txt, row 2" in cli("focus", "--relevant", tmp_path / "bad.txt", status=1).err
    assert "None of the 0 pages" in cli("seeds", "bees", status=1).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("url,relevant\nhttp://a.example/,maybe\n", "row 2: 'maybe' is no answer"),
        ("url,relevant\nhttp://a.example/,true\nhttp://A.example,no\n", "both true and false"),
        ("url,relevant\nhttp://a.example/,\n", "has no answers"),
    ],
)
def test_unclear_answers_are_refused(tmp_path, content, message):
    (tmp_path / "answers.csv").write_text(content)

    with pytest.raises(NextpollError, match=message):
        read_answers(tmp_path / "answers.csv")


def test_a_page_cannot_send_commands_to_the_terminal():
    assert printable("a\x1b[2Jb\x9b\u202e") == "a [2Jb  "
