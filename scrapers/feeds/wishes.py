"""Applies the options of ``add`` to the sources that it names."""

import contextlib
from collections.abc import Sequence

from nextpoll.errors import NextpollError
from nextpoll.feeds.tags import checked_tags
from scrapers.feeds.options import AddOptions
from scrapers.feeds.sources import Source, address_of
from scrapers.fetching.secrets import Secret, header_secrets, secrets_for, secrets_to_json
from warehouse.reading.sources import Warn

# A file may come from a stranger, who must not choose which variables are sent to them.
LISTED_VARIABLES = "NEXTPOLL_FEED_"


def with_options(sources: Sequence[Source], options: AddOptions, warn: Warn) -> list[Source]:
    """Return the sources with the tags, the title and the secrets that the options give them."""
    if options.title and len(sources) > 1:
        raise NextpollError("A title is for one source. Add the others without --title.")
    tags = checked_tags(options.tags)
    in_headers = header_secrets(options.basic, options.bearer, options.header)
    chosen, origins = [], set()
    for source in sources:
        secrets = _secrets_of(source, in_headers)
        in_address = [each.variable for each in secrets if each.kind == "address"]
        if source.place and not all(name.startswith(LISTED_VARIABLES) for name in in_address):
            warn(
                f"{source.place}: skipped {source.text[:200]!r}, since an address in a file may "
                f"name only variables that start with {LISTED_VARIABLES}."
            )
            continue
        origins |= {each.origin for each in secrets if each.kind != "address"}
        wishes = {"tags": [*source.tags, *tags], "title": options.title or source.title}
        chosen.append(source.model_copy(update={**wishes, "secrets": secrets_to_json(secrets)}))
    if len(origins) > 1:
        raise NextpollError(
            f"The secret would go to {len(origins):,} sites. Add each site's feeds by themselves."
        )
    return chosen


def _secrets_of(source: Source, in_headers: Sequence[Secret]) -> list[Secret]:
    if in_headers or "$" in source.text or "%24" in source.text:
        with contextlib.suppress(NextpollError):  # It is a handle, or the spider will refuse it.
            return secrets_for(address_of(source.text), in_headers)
    return []
