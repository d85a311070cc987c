"""Made-up streams of posts, and the warehouse's trees in a form that can be compared."""

import csv
import random

from nextpoll.settings import GroupingSettings, StorySettings
from nextpoll.stories.grouper import Grouper
from nextpoll.stories.stream import StreamPost, place
from warehouse.exports.stories import EXPORT
from warehouse.imports.options import ImportOptions
from warehouse.imports.store import import_files
from warehouse.stories.addresses import find_story
from warehouse.stories.groupings import require_grouping
from warehouse.stories.updating import update_stories

START = 1_700_000_000
EVENTS = {
    "flood": "Dresden Elbe #elbeflood flood river sandbags levee rising water evacuated bridge",
    "launch": "Artemis Canaveral #artemis rocket launch orbit crew countdown booster moon capsule",
    "strike": "Heathrow Unite #airportstrike strike flights cancelled union baggage queues wages",
}


def made_up_stream(size, seed=0, replies=0.15):
    """Posts in time order, and their events. Some answer a post before or after them, or none."""
    rng = random.Random(seed)
    posts, events = [], []
    for number in range(size):
        event = rng.choice([*EVENTS, None])
        words = ["".join(rng.choices("bcdfghklmnprtvz", k=6)) for _ in range(3 if event else 7)]
        words += rng.sample(EVENTS[event].split(), 5) if event else []
        parent = f"p{number + rng.randint(-60, 20)}" if rng.random() < replies else None
        posts.append(
            StreamPost(f"p{number}", START + 20 * number, " ".join(words), reply_to=parent)
        )
        events.append(event)
    return posts, events


class NothingEarlier:
    """What a stream's first batch finds."""

    nodes = members = stories = namesakes = orphans = staticmethod(lambda _: ())


def group_posts(posts, settings=None, vectors=None):
    """Group posts in memory, in the order given. Their positions count from 1."""
    width, embed = (0, None) if vectors is None else (vectors.shape[1], lambda _: vectors)
    grouper = Grouper(settings or GroupingSettings(), width=width)
    forest = place(grouper, posts, NothingEarlier(), embed).forest
    for node in forest.nodes.values():
        node.story = forest.current_id(node.story)
    return list(forest.nodes.values())


def write_posts(path, posts):
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(
            ["post_id", "published_at", "text", "url", "repost_of", "reply_to", "feed_id"]
        )
        rows.writerows((*post[:-1], f"feed{post.feed_key}") for post in posts)
    return path


def import_posts(workspace, posts, dataset="default"):
    file = write_posts(workspace.home / "posts.csv", posts)
    import_files(workspace.database, dataset, {file: ImportOptions()}, START + 10**8)


def stored_trees(workspace, dataset="default"):
    """The rows of the export."""
    with workspace.database.read() as connection:
        return [tuple(row) for row in connection.execute(EXPORT.rows(connection, dataset))]


def update(workspace, dataset="default", settings=None, **options):
    """Group what is new, and count it."""
    chosen = StorySettings(**settings or {})
    return update_stories(workspace.database, dataset, chosen, **options).posts


def members(workspace, dataset="default"):
    """The ids of each story's posts, by its address."""
    found = {}
    for post_id, address, *_ in stored_trees(workspace, dataset):
        found.setdefault(int(address), set()).add(post_id)
    return found


def leads_to(workspace, address, dataset="default"):
    with workspace.database.read() as connection:
        return find_story(connection, require_grouping(connection, dataset), address).address


def assert_whole_trees(workspace):
    """Each story is one tree, whose root is its origin."""
    rows = {row[0]: row for row in stored_trees(workspace)}
    for post_id, address, parent, *_, is_origin in rows.values():
        assert bool(is_origin) == (parent is None)
        above = {post_id}
        while parent is not None:
            assert parent not in above and rows[parent][1] == address
            above.add(parent)
            parent = rows[parent][2]
    roots = [row[1] for row in rows.values() if row[2] is None]
    assert sorted(roots) == sorted({row[1] for row in rows.values()})
