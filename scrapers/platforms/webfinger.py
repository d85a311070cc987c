"""Finds the server of a Mastodon handle whose domain is not the server's own (RFC 7033)."""

from urllib.parse import urlencode

from nextpoll.webpages.urls import canonical_url, origin_of
from scrapers.fetching.client import Client
from scrapers.fetching.messages import Outgoing
from scrapers.platforms.json_node import JsonNode


async def server_of_handle(client: Client, name: str, domain_url: str) -> str | None:
    """Return the base URL of the server that holds the account, if the domain names one."""
    account = f"acct:{name}@{domain_url.partition('://')[2]}"
    url = f"{domain_url}/.well-known/webfinger?{urlencode({'resource': account})}"
    reply = await client.send(Outgoing(url, {"Accept": "application/jrd+json"}))
    for link in JsonNode.parse(reply.body)["links"] if reply.status == 200 else ():
        if link["rel"].text == "self" and (actor := canonical_url(link["href"].text or "")):
            return origin_of(actor)
    return None
