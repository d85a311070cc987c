"""Made-up streams of posts, and the warehouse's trees in a form that can be compared."""

import csv
import random

from nextpoll.settings import GroupingSettings
from nextpoll.stories.grouper import Grouper
from nextpoll.stories.stream import StreamPost, place
from warehouse.exports.stories import EXPORT
from warehouse.imports.options import ImportOptions
from warehouse.imports.store import import_files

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
