"""Rewords a message for the browser, where a page does what the message names a command for."""

import re

_REMEDIES = {
    r"Add feeds with 'nextpoll add'": "Add feeds on the monitor's Feeds page",
    r"Tag some with 'nextpoll override [^']*'": "Tick some on the Feeds page, and tag them",
    r"Use a feed_id from 'nextpoll export feeds[^']*'": "Copy its address from the Feeds page",
    r"(?<=has no stories\. )Run 'nextpoll stories[^']*'": (
        "Choose “Group the posts into stories” on its overview in the monitor"
    ),
}


def in_browser_words(message: str) -> str:
    for command, page in _REMEDIES.items():
        message = re.sub(command, page, message)
    return message
