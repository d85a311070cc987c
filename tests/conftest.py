import gc
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

from pipelines.cli.main import main
from tests.support import forget_proxies, kill_group, require
from tests.support.startup.kernels import compile_in_turns
from tests.support.warehouses import (  # noqa: F401
    copy_on_first_use,
    postgres_database,
    postgres_template,
    sqlite_template,
)
from tests.support.web import web  # noqa: F401
from warehouse.workspace import Workspace

UNWANTED_FEATURES = [
    # Each window would load these parts of its frame as pages, which takes a second.
    *("InitialWebUI", "PreloadTopChromeWebUI", "WebUIReloadButton", "WebUIOmniboxPopup"),
    *("WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "SpareRendererForSitePerProcess"),
    # These are from Playwright's own list, which ours replaces.
    *("AimEnabled", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose"),
    *("HttpsFirstBalancedModeAutoEnable", "HttpsUpgrades", "LensOverlay", "MediaRouter"),
    *("NetworkTimeServiceQuerying", "OptimizationHints", "PaintHolding", "Translate"),
]

forget_proxies()
compile_in_turns()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("postgres") and "workspace" in metafunc.fixturenames:
        metafunc.parametrize("database_url", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def database_url(request):
    """None for SQLite; a database of its own for the PostgreSQL run of a marked test."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield None
        return
    is_bare = request.node.get_closest_marker("unmigrated")
    template = "template1" if is_bare else request.getfixturevalue("postgres_template")
    with postgres_database(template) as url:
        yield url


@pytest.fixture
def workspace(request, tmp_path, monkeypatch, database_url):
    """An empty workspace, which the environment names too."""
    monkeypatch.setenv("NEXTPOLL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NEXTPOLL_DATABASE_URL", database_url or "")
    monkeypatch.delenv("NEXTPOLL_ARTIFACTS_URL", raising=False)
    monkeypatch.delenv("NEXTPOLL_BROKER_URL", raising=False)
    opened = Workspace.from_environment()
    if not request.node.get_closest_marker("unmigrated"):
        template = request.getfixturevalue("sqlite_template")
        copy_on_first_use(template, opened.home / "warehouse.sqlite", monkeypatch)
    yield opened
    opened.close()


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(workspace, capfd):
    """Runs a command in this process, which saves its imports. It must end with ``status``."""

    def run(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        outcome = Outcome(ended.value.code or 0, *capfd.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def spawn(workspace):
    """Starts a command as a process group of its own, for tests that kill it or let it serve."""
    started = []

    def start(*arguments, **options):
        command = [sys.executable, "-P", "-m", "pipelines.cli", *map(str, arguments)]
        started.append(subprocess.Popen(command, process_group=0, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        kill_group(process)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = os.environ.get("NEXTPOLL_TEST_CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    require(found, "Chromium (put it on PATH or set NEXTPOLL_TEST_CHROMIUM)")
    with sync_playwright() as playwright:
        # Nothing but loopback resolves, so a page that needs the network fails its test.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*, EXCLUDE localhost"
        # Imitating a GPU costs more than drawing without.
        plain = ["--disable-gpu", f"--disable-features={','.join(UNWANTED_FEATURES)}"]
        chromium = playwright.chromium.launch(executable_path=found, args=[rules, *plain])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    context.set_default_timeout(90_000)
    yield context.new_page()
    context.close()


def pytest_collection_finish():
    gc.freeze()  # The libraries stay to the end, so no collection need look through them.


def pytest_collection_modifyitems(items):
    """Starts the longest files first, so that no worker is left alone with one at the end."""
    longest = [
        *("test_backfills.py", "test_ui.py", "faults/test_crawls.py", "faults/test_feeds.py"),
        *("test_kept.py", "test_probes.py", "test_cluster.py", "test_up.py", "test_manual.py"),
        *("pipelines/test_study.py", "test_labelling.py", "test_overlay.py"),
    ]
    items.sort(key=lambda item: [not item.path.match(name) for name in longest])
