"""The Dagster UI, started by ``nextpoll ui`` and driven in a real browser."""

import socket

import dagster as dg
import psutil
import pytest

from nextpoll.scheduling.registry import POLICIES
from pipelines.instance import open_instance
from tests.support import free_port, is_listening, wait_until
from tests.support.histories import generated_posts


def finished(instance, **filters):
    def ended():
        assert not any(backfill.error for backfill in instance.get_backfills())
        runs = instance.get_runs(dg.RunsFilter(**filters))
        return runs if runs and all(run.is_finished for run in runs) else None

    runs = wait_until(ended, seconds=400)
    assert all(run.is_success for run in runs)
    return runs


@pytest.mark.browser
def test_launch_the_study_and_backfill_algorithms(cli, spawn, workspace, tmp_path, request):
    generated_posts(5).write_csv(tmp_path / "posts.csv")
    cli("import", tmp_path / "posts.csv")
    port = free_port()
    ui = spawn("ui", "--port", port)
    page = request.getfixturevalue("page")
    wait_until(lambda: is_listening(port), seconds=300)
    instance = open_instance(workspace)

    page.goto(f"http://127.0.0.1:{port}/runs")
    page.get_by_text(instance.get_runs()[0].run_id[:8]).first.wait_for()

    page.goto(f"http://127.0.0.1:{port}/locations/nextpoll/jobs/study/playground")
    page.get_by_placeholder("Partition").click()
    page.get_by_text("default", exact=True).click()
    page.get_by_text("dagster/partition").or_(
        page.get_by_text("partition: default")
    ).first.wait_for()
    page.get_by_role("button", name="Launch Run").click()
    finished(instance, job_name="study")
    assert (workspace.home / "reports" / "default" / "index.html").exists()

    workspace.artifacts.remove("replay")
    page.goto(f"http://127.0.0.1:{port}/assets/replay")
    page.get_by_role("button", name="Materialize").first.click()
    for dimension in range(2):
        page.get_by_role("dialog").get_by_role("button", name="All", exact=True).nth(
            dimension
        ).click()
    page.get_by_role("button", name="Launch backfill").click()
    backfill = wait_until(instance.get_backfills)[0]
    finished(instance, tags={"dagster/backfill": backfill.backfill_id})
    assert len(workspace.artifacts.names("replay/default")) == len(POLICIES)

    children = psutil.Process(ui.pid).children()
    ui.terminate()
    assert ui.wait(120) == 0
    assert not any(child.is_running() for child in children)


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("ui", "--port", taken.getsockname()[1], status=1)

    assert "Choose another --port" in outcome.err
