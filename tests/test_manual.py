"""The manual agrees with the code."""

import re
import shlex
from pathlib import Path

import polars as pl

import nextpoll

ROOT = Path(__file__).parents[1]


def steps(page):
    """The command lines of a walk-through, each as a list of words."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [shlex.split(line, comments=True) for line in "".join(blocks).splitlines()]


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


def test_links_between_the_docs_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name} links to {target}#{anchor}"
