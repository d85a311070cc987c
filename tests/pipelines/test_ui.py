"""What docs/dagster.md describes, in a real browser. The tests share one UI, and go in order."""

import contextlib
import http.client
import os
import re
import socket

import dagster as dg
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

from pipelines.definitions import defs
from pipelines.instance import open_instance
from pipelines.launch import launch
from tests.support import wait_until
from tests.support.histories import generated_posts
from tests.support.processes import FORK_SERVERS
from tests.support.ui import running_ui
from warehouse.study.plans import read_plan

EDITOR = ".CodeMirror.cm-s-config-editor"
# Dagster's spinners and dialogs would have the browser draw sixty times a second.
NO_ANIMATIONS = """{
  const still = new CSSStyleSheet();
  still.replaceSync("*, ::before, ::after {animation: none!important; transition: none!important}");
  document.adoptedStyleSheets = [still];
}"""
MOVE = "url => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')) }"
in_browser = pytest.mark.browser
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """It starts as a user's does, and so does its first run. Later runs are forks."""
    folder = tmp_path_factory.mktemp("ui")
    unreadable = pl.DataFrame({"feed_id": "feed0", "published_at": ["n/a"] * 40})
    posts = generated_posts(2).cast(pl.String)
    pl.concat([posts, unreadable]).write_csv(folder / "posts.csv")
    (folder / "dates.csv").write_text("feed,time\na,01/02/2024 10:00\n")

    def prepare(workspace):
        launch(workspace, "retention")
        with open_instance(workspace) as instance:  # As an earlier version let the UI add it.
            dg.DagsterInstance.add_dynamic_partitions(instance, "site", ["R&D"])

    with pytest.MonkeyPatch.context() as environment:
        (folder / "later").symlink_to(os.environ.get(FORK_SERVERS) or "nowhere")
        environment.setenv(FORK_SERVERS, str(folder / "servers"))
        with running_ui(folder, prepare) as running:
            yield running


@pytest.fixture
def page(page):
    page.context.add_init_script(NO_ANIMATIONS)
    return page


def job_page(ui, job):
    return f"{ui.url}/locations/nextpoll/jobs/{job}"


def fill_launchpad(page, op, **settings):
    page.locator(EDITOR).wait_for()
    text = f"ops:\n  {op}:\n    config: {settings}\n"
    page.locator(EDITOR).evaluate("(box, text) => box.CodeMirror.setValue(text)", text)
    page.wait_for_timeout(1500)  # The launchpad takes up its text after a pause in the typing.


def look_away(ui, page):
    """Dagster's pages animate a run in progress, which takes more CPU time than the run."""
    for other in page.context.pages:
        if other is not page:
            other.close()
    page.evaluate(MOVE, f"{ui.url}/locations/nextpoll/resources")
    page.get_by_text("io_manager").first.wait_for()


def visit(ui, page, url):
    """Go there as by one of Dagster's links, since loading its scripts again takes seconds."""
    if page.url.startswith(ui.url):
        look_away(ui, page)  # So that nothing of the last page is taken for the next one's.
        page.evaluate(MOVE, url)
    else:
        page.goto(url)


def run_launched_by(ui, page, button):
    """Press the button, and open the run's page once it has ended."""
    before = set(ui.instance.get_run_ids())
    button.click()
    *_, run_id = wait_until(lambda: [r for r in ui.instance.get_run_ids() if r not in before])
    page.get_by_text(run_id[:8]).first.wait_for()  # Dagster has shown that it is launched.
    look_away(ui, page)
    run = ui.ended(run_id)
    with contextlib.suppress(FileNotFoundError):
        (ui.folder / "later").rename(ui.folder / "servers")
    visit(ui, page, f"{ui.url}/runs/{run_id}")
    return run


def followed(page, link):
    with page.context.expect_page() as opened:
        link.click()
    opened.value.wait_for_load_state()
    return opened.value


@in_browser
def test_from_a_file_to_its_report_under_a_typed_name(ui, page):
    page.goto(f"{job_page(ui, 'study')}/playground")
    partition = page.get_by_placeholder("Partition")
    partition.click()
    page.get_by_text("default", exact=True).last.click()
    page.get_by_text("study_partition_set").wait_for()
    expect(page.locator(EDITOR)).to_contain_text(re.compile(r"budget: 6.*files: \[\]"))
    partition.fill("mine")
    fill_launchpad(page, "run_stages", files=["posts.csv"], budget=4)

    run = run_launched_by(ui, page, page.get_by_role("button", name="Launch Run"))

    assert (run.is_success, run.tags["dagster/partition"]) == (True, "mine"), ui.errors(run)
    assert [path.name for path in (ui.workspace.home / "reports").iterdir()] == ["mine"]
    entries = ui.instance.all_logs(run.run_id)
    assert {"Replaying nutch.", "Writing the report."} <= {each.message for each in entries}
    links = [
        getattr(each.dagster_event.event_specific_data, "metadata", {})
        for each in entries
        if each.dagster_event
    ]
    stages = [ui.instance.get_run_by_id(each["run"].run_id) for each in links if "run" in each]
    assert [stage.job_name for stage in stages] == [
        *("import_posts", "prepare_study", "replay_policies", "evaluate_study")
    ]
    report = followed(page, page.get_by_role("link", name="/reports/mine/index.html").last)
    assert "skipped 40 of 200 rows of posts.csv" in report.locator(".answer").inner_text()
    assert report.evaluate("[...document.images].every(image => image.naturalWidth)")


@in_browser
def test_the_report_opens_from_its_asset_under_another_host_name(ui, page):
    elsewhere = ui.url.replace("127.0.0.1", "localhost")
    page.goto(f"{elsewhere}/assets/report")

    report = followed(page, page.get_by_role("link", name="/reports/mine/index.html").first)

    assert report.url == f"{elsewhere}/reports/mine/index.html"
    assert report.locator(".answer p").first.inner_text().startswith("Use ")


def test_figures_in_metadata_are_rounded(ui):
    event = ui.instance.get_latest_materialization_event(dg.AssetKey("polling_plan"))
    ratio = event.asset_materialization.metadata["delay_ratio"].value

    assert ratio == float(f"{ratio:.3g}")


@in_browser
def test_a_trial_is_made_compared_and_adopted(ui, page):
    def launched(job, op, **settings):
        visit(ui, page, f"{job_page(ui, job)}/playground")
        fill_launchpad(page, op, dataset="mine", **settings)
        run = run_launched_by(ui, page, page.get_by_role("button", name="Launch Run"))
        assert run.is_success, ui.errors(run)

    def budget():
        return read_plan(ui.workspace.artifacts, "mine").budget

    launched("try_study", "run_trial", trial="dear", budget=12)
    assert budget() == 4

    launched("compare_studies", "compare_kept", studies=["live", "dear"])
    compared = followed(page, page.get_by_role("link", name="/reports/mine/comparisons/").last)
    compared.set_viewport_size({"width": 360, "height": 740})
    assert compared.locator("section tr").all_inner_texts()[1].split() == ["budget", "4", "12"]
    assert compared.evaluate("[...document.images].filter(each => each.naturalWidth).length") == 2
    assert compared.evaluate("document.documentElement.scrollWidth") == 360

    launched("adopt_study", "adopt_kept", study="dear")
    assert budget() == 12
    expect(page.get_by_text("budget from 4 to 12").last).to_be_visible()


@in_browser
def test_a_report_runs_no_script_and_nothing_else_is_served(ui, page):
    ui.workspace.write_report("odd", "<p>safe</p><script>document.write('ran')</script>")
    page.goto(f"{ui.url}/reports/odd/index.html")
    assert page.inner_text("body") == "safe"

    for path in ("../warehouse.sqlite", "%2e%2e/warehouse.sqlite", "odd/..%2f../warehouse.sqlite"):
        connection = http.client.HTTPConnection(ui.url.removeprefix("http://"))
        connection.request("GET", f"/reports/{path}")
        assert connection.getresponse().status == 404, path
        connection.close()


@in_browser
def test_a_failure_shows_its_remedy_and_executes_again_once_mended(ui, page):
    page.goto(job_page(ui, "import_posts"))
    page.get_by_role("button", name="Materialize").first.click(modifiers=["Shift"])
    page.get_by_role("button", name="Add new partition").wait_for()  # The list has loaded.
    page.get_by_placeholder("Partition").fill("dated")
    fill_launchpad(page, "imported_posts", files=["dates.csv"])

    run = run_launched_by(
        ui, page, page.get_by_role("dialog").get_by_role("button", name="Materialize")
    )

    assert run.is_failure
    expect(page.get_by_text("Add `date_format: day-first`").last).to_be_in_viewport()
    assert not re.search(r"Stack Trace|\.py|--date", page.inner_text("body"))

    (ui.folder / "dates.csv").write_text("feed,time\na,2024-02-01T10:00Z\n")
    again = run_launched_by(ui, page, page.get_by_role("button", name="Re-execute").first)

    assert again.is_success, ui.errors(again)
    made = ui.instance.get_latest_materialization_event(dg.AssetKey("imported_posts"))
    assert (made.run_id, made.dagster_event.partition) == (again.run_id, "dated")


@in_browser
def test_a_refused_name_is_explained_and_stays_out_of_the_lists(ui, page):
    page.goto(job_page(ui, "index_site"))
    page.get_by_role("button", name="Materialize").first.click(modifiers=["Shift"])
    page.get_by_role("button", name="Add new partition").click()
    page.get_by_role("dialog").last.get_by_role("textbox").fill("Q&A")
    page.get_by_role("button", name="Save").click()

    page.get_by_text("'Q&A' cannot be a name").wait_for()
    assert "Stack Trace" not in page.inner_text("body")
    assert ui.instance.get_dynamic_partitions("site") == ["default"]


@in_browser
def test_the_backfill_dialog_of_a_job_replays_each_algorithm(ui, page):
    ui.workspace.artifacts.remove("replay")
    page.goto(job_page(ui, "replay_policies"))
    page.get_by_role("button", name="Materialize").first.click()
    dialog = page.get_by_role("dialog")
    for names in [["lru-3", "mavsync", "nutch"], ["mine"]]:
        dialog.get_by_text("Select a partition").first.click()
        for name in names:
            page.get_by_placeholder("Filter partitions").last.fill(name)
            page.get_by_text(name, exact=True).locator("visible=true").last.click()
        dialog.get_by_text("Launch runs").first.click()
    page.get_by_role("button", name="Launch backfill").click()

    (backfill,) = wait_until(ui.instance.get_backfills)
    page.goto("about:blank")
    ui.ended_backfill(backfill.backfill_id)
    assert sorted(ui.workspace.artifacts.names("replay/mine")) == [
        *("lru-3.parquet", "mavsync.parquet", "nutch.parquet")
    ]


@in_browser
def test_no_job_warns_of_an_upstream_asset_that_it_can_do_without(ui, page):
    with_optional_deps = [
        job.name
        for job in defs.resolve_all_job_defs()
        if job.partitions_def
        and any(
            "optional_deps" in job.asset_layer.get(key).metadata
            for key in job.asset_layer.executable_asset_keys
        )
    ]
    assert {"crawl_bfs", "prepare_study", "collect"} <= set(with_optional_deps)

    def warning(job):
        visit(ui, page, job_page(ui, job))
        page.get_by_role("button", name="Materialize").first.click()
        dialog = page.get_by_role("dialog")
        everything = dialog.get_by_role("button", name="All", exact=True)
        everything.or_(dialog.get_by_text("Are you sure?")).first.click()
        page.wait_for_timeout(1500)
        return re.search("may fail|cannot be materialized|[Ww]arning", dialog.inner_text())

    assert [job for job in with_optional_deps if warning(job)] == []
    assert warning("sweep_band")  # It does need a topic that has been crawled.


def test_the_ui_ends_with_its_children(ui):
    children = psutil.Process(ui.process.pid).children()
    ui.process.terminate()

    assert ui.process.wait(120) == 0
    assert children and not any(child.is_running() for child in children)


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("ui", "--port", taken.getsockname()[1], status=1)

    assert "Choose another --port" in outcome.err
