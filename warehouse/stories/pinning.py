"""Cuts and joins the stored trees wherever they contradict a user's corrections."""

from collections import Counter

import sqlalchemy as sa

from nextpoll.stories.corrections import Pins, Tree, corrected_trees
from nextpoll.stories.forest import Node, Story
from warehouse.bulk import rows_among
from warehouse.database import Connection
from warehouse.stories.addresses import new_address
from warehouse.stories.groupings import Grouping, change, holds_post, last_move, note_members
from warehouse.stories.trees import StoredTrees, replace_stories
from warehouse.tables.posts import posts
from warehouse.tables.stories import corrections, former_members, pins, stories, story_posts

_post, _story = story_posts.c, stories.c


def obey_pins(connection: Connection, grouping: Grouping) -> Grouping:
    """Mend the stories that have changed and hold pinned posts. The grouping must be locked."""
    pinned = connection.execute(
        sa.select(_post.position, pins.c.address, _post.story_id)
        .join_from(pins, posts, posts.c.key == pins.c.post_key)
        .join(story_posts, holds_post(grouping))
        .where(pins.c.grouping_key == grouping.key)
    ).all()
    changed = sa.select(_story.story_id).filter_by(grouping_key=grouping.key, unsettled=1)
    holders = {row.story_id for row in pinned}
    involved = {row.story_id for row in rows_among(connection, changed, _story.story_id, holders)}
    if not involved:
        return grouping
    stored = StoredTrees(connection, grouping.key)
    sources = {story.story_id: story for story in stored.stories(involved)}
    members = [stored.members(story_id) for story_id in sorted(sources)]
    keys = sa.select(_post.position, _post.post_key).filter_by(grouping_key=grouping.key)
    cursors = sa.select(corrections.c.address, corrections.c.cursor)
    known = Pins(
        {row.position: row.address for row in pinned},
        dict(rows_among(connection, keys, _post.story_id, involved)),
        dict(connection.execute(cursors.filter_by(grouping_key=grouping.key)).all()),
    )
    before = {node.position: node for nodes in members for node in nodes}
    return _store(connection, grouping, corrected_trees(members, known), sources, before)


def _store(
    connection: Connection,
    grouping: Grouping,
    trees: list[Tree],
    sources: dict[int, Story],
    before: dict[int, Node],
) -> Grouping:
    pinned = {tree.address for tree in trees if tree.address}
    unused, made = set(sources), []
    for address, nodes in sorted(trees, key=lambda tree: -len(tree.nodes)):
        [(story_id, taken)] = Counter(node.story for node in nodes).most_common(1)
        source = sources[story_id]
        if address is None and 2 * taken > source.size and source.address not in pinned:
            address = source.address
        if address is None or story_id not in unused:
            grouping, new = new_address(connection, grouping)
            # Other ids are positions, so one below 0 is free.
            address, story_id = address or new, story_id if story_id in unused else -new
        unused.discard(story_id)
        story = _story_of(story_id, address, nodes, sources)
        # Posts that resemble a branch go on joining it while the story that it left is live.
        story.live |= address in pinned and source.live
        made.append((story, nodes))

    kept = {story.address for story, _ in made}
    if not grouping.awaits_addresses:
        ended = [each.story_id for each in sources.values() if each.address not in kept]
        note_members(connection, grouping.key, _post.story_id.in_(ended))
    back = former_members.c.grouping_key == grouping.key, former_members.c.address.in_(pinned)
    connection.execute(former_members.delete().where(*back))
    move = last_move(connection, grouping.key) + 1
    rows = [
        {"_": n.position, "story_id": story.story_id, "parent": n.parent, "reason": n.reason}
        for story, nodes in made
        for n in nodes
        if (n.story, n) != (story.story_id, before[n.position])
    ]
    if rows:
        chosen = _post.grouping_key == grouping.key, _post.position == sa.bindparam("_")
        connection.execute(story_posts.update().where(*chosen).values(moved=move), rows)
    replace_stories(connection, grouping, sources, [story for story, _ in made])
    is_same = not rows and all(
        story.address == sources[story.story_id].address for story, _ in made
    )
    return grouping if is_same else change(connection, grouping)


def _story_of(story_id: int, address: int, nodes: list[Node], sources: dict[int, Story]) -> Story:
    root, times = nodes[0], {node.position: node.at for node in nodes}
    origin = next((each.origin for each in sources.values() if each.origin in times), root.position)
    return Story(
        story_id=story_id,
        root=root.position,
        size=len(nodes),
        first_at=min(times.values()),
        last_at=max(times.values()),
        live=any(each.live and each.root in times for each in sources.values()),
        origin=origin,
        started_at=times[origin],
        headline=origin,
        address=address,
    )
