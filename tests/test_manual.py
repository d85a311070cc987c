"""The manual agrees with the code."""

import json
import re
import shlex
import subprocess
import time
from pathlib import Path

import polars as pl
import requests

import nextpoll
from docs import reference
from tests.support import wait_until
from tests.support.http import Server
from tests.support.monitor import Hook
from tests.support.newsroom import Paper
from tests.support.polling import set_schedule
from warehouse.study.plans import read_plan

ROOT = Path(__file__).parents[1]


def steps(page, replacements=()):
    """The command lines of a walk-through, each as a list of words."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    text = "".join(blocks)
    for example, own in replacements:
        text = text.replace(example, own)
    return [shlex.split(line, comments=True) for line in text.splitlines()]


def test_the_walk_through_of_a_study(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    printed = {words[1]: cli(*words[1:]).out for words in steps("start-study.md")}

    assert Path(printed["run"].split()[-1]).exists()
    assert "budget" in Path(printed["compare"].split()[-1]).read_text()
    live = nextpoll.read_study(name="news")
    assert (live.label, live.settings["budget"]) == ("cheap", 2)
    assert live.metrics["delay_ratio"] < 0.5
    assert {"feed_id", "policy"} <= set(pl.read_csv("plan.csv").columns)
    assert Path("study.zip").exists()


def test_own_feeds_are_not_polled_by_the_plan_of_the_first_run(cli, workspace):
    assert "no poller will follow" in cli("run", "--sample", 10).out

    with Server(None) as site:
        site.respond = Paper(site.url).publish(2).respond
        cli("add", site.url)

    assert read_plan(workspace.artifacts, "default") is None
    assert "no plan yet" in cli("status").out


def test_the_walk_through_of_the_monitor(cli, spawn, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(None) as site, Hook() as hook:
        paper = Paper(site.url).publish(2)
        site.respond, printed = paper.respond, {}
        own = [("https://example.org/hook", hook.url), ("https://example.org", site.url)]
        for first, *words in steps("start-monitor.md", [*own, ("budget", "dredged")]):
            if first == "export":
                monkeypatch.setenv(*words[0].split("="))
            elif words == ["up"]:
                process = spawn("up", "--port=0", "--no-ui", stdout=subprocess.PIPE)
                monitor = re.search(r"http\S+", process.stdout.readline())[0]
                paper.publish(at=int(time.time()))
                set_schedule(workspace, f"{site.url}/feed", next_poll_at=0)
                wait_until(lambda: hook.taken)
            else:
                printed[words[0]] = cli(*words).out

    assert "Harbour story 1" in printed["search"]  # The word is only in the articles.
    assert "Harbour story 2" in json.dumps(hook.taken)
    assert requests.get(monitor, timeout=60).ok
    assert pl.read_csv("posts.csv").height == 3 and Path("monitor.zip").exists()


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run 'make reference'."


def test_links_between_the_docs_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name} links to {target}#{anchor}"
