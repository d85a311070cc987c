"""The semantic method, with a tiny model and a local hub, and with the default model."""

import os

import numpy as np
import pytest
from huggingface_hub import constants, try_to_load_from_cache

from nextpoll.settings import GroupingSettings, StorySettings
from nextpoll.stories.measures import best_match_f1
from nextpoll.stories.stream import StreamPost
from scrapers.stories.models import load_model
from tests.support import free_port, require
from tests.support.collection import column
from tests.support.http import Server
from tests.support.models import hub_of, write_model
from tests.support.stories import (
    START,
    group_posts,
    import_posts,
    made_up_stream,
    stored_trees,
)
from warehouse.feeds.removal import delete_feeds, expire_text
from warehouse.stories.updating import update_stories

DEFAULT = GroupingSettings().model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def hub_at(monkeypatch, tmp_path):
    """Gives the hub's client an empty cache, and another address."""

    def point(url):
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    point(f"http://127.0.0.1:{free_port()}")
    return point


def update(workspace, folder, dataset="default", **options):
    settings = StorySettings(method="semantic", model=str(folder), pool_size=20)
    return update_stories(
        workspace.database, dataset, settings, load_model=lambda n: load_model(n, print), **options
    )


def test_only_this_method_downloads_and_it_says_so_once(workspace, cli, folder, hub_at):
    import_posts(workspace, made_up_stream(40)[0])
    with Server(hub_of(DEFAULT, folder)) as hub:
        hub_at(hub.url)
        cli("stories")
        assert hub.requests == []

        first = cli("stories", "--method", "semantic")
        assert first.err.startswith(f"Downloading the model {DEFAULT} from {hub.url}")
        assert "(semantic, partial); 40 grouped now" in first.out
        hub.requests.clear()
        again = cli("stories")
        assert (hub.requests, "Downloading" in again.err) == ([], False)
        assert "(semantic, partial); 0 grouped now" in again.out

        assert "The hub has no model a/b" in cli("stories", "--model", "a/b", status=1).err


def test_no_network_and_no_model_give_one_clear_line_and_keep_the_stories(workspace, cli, hub_at):
    import_posts(workspace, made_up_stream(40)[0])
    cli("stories")
    before = stored_trees(workspace)

    notice, error = cli("stories", "--method", "semantic", status=1).err.splitlines()

    assert notice.startswith("Downloading the model")
    assert "is not on this machine" in error and "name a folder" in error
    assert stored_trees(workspace) == before
    assert "(adaptive, partial); 0 grouped now" in cli("stories").out


def test_a_folder_without_a_working_model_is_refused(workspace, cli, tmp_path, hub_at):
    import_posts(workspace, made_up_stream(5)[0])
    broken = write_model(tmp_path / "broken")
    (broken / "onnx/model.onnx").write_text("<html>")

    assert "does not run as a sentence model" in cli("stories", "--model", broken, status=1).err
    assert "lacks an ONNX file" in cli("stories", "--model", broken / "onnx", status=1).err
    assert "neither a folder nor" in cli("stories", "--model", broken / "none", status=1).err


@pytest.mark.postgres
def test_runs_and_batches_give_the_trees_of_one_pass(workspace, folder):
    posts, events = made_up_stream(400, replies=0)
    import_posts(workspace, posts, "whole")
    update(workspace, folder, "whole")

    for end in (1, 170, 400):
        import_posts(workspace, posts[:end])
        update(workspace, folder, batch_posts=90)

    assert stored_trees(workspace) == stored_trees(workspace, "whole")
    assert best_match_f1([row[1] for row in stored_trees(workspace)], events) > 0.95


@pytest.mark.postgres
def test_a_post_is_embedded_once_and_its_vector_goes_with_its_text(workspace, folder, tmp_path):
    def stored(table):
        return column(workspace, f"SELECT count(*) FROM story_{table}")[0]

    late, *posts = made_up_stream(40, replies=0)[0]
    import_posts(workspace, posts[:-1])
    assert update(workspace, folder).embedded == 38

    import_posts(workspace, [late])
    regrouped = update(workspace, folder)
    assert (regrouped.posts, regrouped.embedded) == (39, 1)
    delete_feeds(workspace, "default", ["feed0"], ["p3"], copies=[])
    assert (update(workspace, folder).embedded, stored("vectors")) == (0, 38)
    other = write_model(tmp_path / "other", seed=1)
    assert (update(workspace, other).embedded, stored("vectors")) == (38, 38)

    expire_text(workspace, "default", START + 10**9, copies=[])
    assert stored("vectors") == stored("centroids") == 0
    import_posts(workspace, posts[-1:])
    assert update(workspace, other).posts == 1


def test_a_vector_does_not_depend_on_the_posts_beside_it(folder):
    model, texts = load_model(str(folder), print), [post.text for post in made_up_stream(30)[0]]

    together = model.embed([*texts, "", "四川雅安发生七级地震"])

    assert np.array_equal(together[:-2], np.concatenate([model.embed([text]) for text in texts]))
    assert together[:-2].any(axis=1).all() and not together[-2:].any()


def test_the_default_model_tells_apart_what_only_shares_a_word():
    is_here = isinstance(try_to_load_from_cache(DEFAULT, "tokenizer.json"), str)
    needed = f"the model {DEFAULT} (run 'nextpoll stories --method semantic' once)"
    require(is_here or os.environ.get("CI"), needed)  # CI downloads it.
    texts = [
        "Toyota recalls two million cars over faulty brakes",
        "Apple shares climb after record quarterly profit",
        "Brake defect forces Toyota to call back vehicles",
        "Late frost ruins the Apple harvest",
        "Apple stock rises on strong earnings from iPhone sales",
    ]
    posts = [StreamPost(str(n), START + 60 * n, text) for n, text in enumerate(texts)]
    vectors = load_model(DEFAULT, print).embed(texts)

    semantic = group_posts(posts, GroupingSettings(method="semantic"), vectors)

    assert [node.story for node in semantic] == [1, 2, 1, 4, 2]
    assert [node.story for node in group_posts(posts)] == [1, 2, 1, 2, 2]
