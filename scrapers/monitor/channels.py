"""Hands a letter to a channel: a webhook, or whatever Apprise has a URL for.

A channel is an environment variable, so its address is the operator's own and is never stored.
"""

import logging
import os
import re

from nextpoll.errors import NextpollError
from nextpoll.monitor.letters import Letter, Notice, inert
from nextpoll.monitor.rules import is_variable_name
from scrapers.fetching.credentials import hide, redact
from scrapers.fetching.guard import dns_host_of
from scrapers.fetching.proxies import PROXY_VARIABLE, Proxies

WEBHOOK_VARIABLE = "NEXTPOLL_WEBHOOK_URL"
CHANNEL_PREFIX = "NEXTPOLL_CHANNEL_"
_TIMEOUT_SECONDS = 15
_LONGEST_PROBLEM = 300


def channels() -> dict[str, str]:
    """Return the variable of each channel that is set, by the channel's name."""
    names = [WEBHOOK_VARIABLE, *sorted(n for n in os.environ if n.startswith(CHANNEL_PREFIX))]
    return {channel_name(name): name for name in names if os.environ.get(name, "").strip()}


def channel_name(variable: str) -> str:
    if variable.startswith(CHANNEL_PREFIX) and variable != f"{CHANNEL_PREFIX}WEBHOOK":
        return variable.removeprefix(CHANNEL_PREFIX).lower()
    return "webhook" if variable == WEBHOOK_VARIABLE else variable


def variable_of(channel: str) -> str:
    """Return the variable for a channel's name, which may also be a variable's own."""
    name = channel.strip().replace("-", "_")
    if not is_variable_name(name):
        raise NextpollError(
            "A channel is a name, since an address may hold a secret and would be stored. "
            f"Put the address in {CHANNEL_PREFIX}DESK, for example, and name the channel desk."
        )
    usual = CHANNEL_PREFIX + name.upper()
    if name == "webhook":
        return WEBHOOK_VARIABLE
    is_variable = name.startswith("NEXTPOLL_") or (name in os.environ and usual not in os.environ)
    return name if is_variable else usual


def send(variable: str, letter: Letter | Notice, user_agent: str) -> str | None:
    """Make one attempt, and return what went wrong, without the channel's secrets."""
    if not (target := os.environ.get(variable, "").strip()):
        return f"{variable} is not set where nextpoll runs"
    if re.fullmatch(r"https?://\S+", target, re.IGNORECASE):
        problem = _post(target, letter, user_agent)
    else:
        problem = _notify(variable, target, letter)
    if not problem:
        return problem
    problem = hide(problem, re.split(r"[\s/:@?&=,]+", target))
    return redact(" ".join(problem.split()))[:_LONGEST_PROBLEM].rstrip(".")


def _post(url: str, letter: Letter | Notice, user_agent: str) -> str | None:
    import requests
    from yarl import URL

    try:
        proxy = Proxies(os.environ).for_request(URL(url), dns_host_of(url))
        with requests.Session() as session:
            session.trust_env = False
            with session.post(
                url,
                json=letter.as_json(),
                headers={"Idempotency-Key": letter.message_id, "User-Agent": user_agent},
                proxies=dict.fromkeys(("http", "https"), str(proxy)) if proxy else None,
                verify=os.environ.get("SSL_CERT_FILE") or True,
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,  # A redirect would turn the POST into a GET, and lose it.
                stream=True,
            ) as response:
                status = response.status_code
    except requests.Timeout:
        return f"it did not answer within {_TIMEOUT_SECONDS} seconds"
    except requests.exceptions.SSLError:
        return "its certificate is not trusted"
    except requests.ConnectionError:
        return "it cannot be reached"
    except (OSError, ValueError, NextpollError):
        return "its address, or that of the proxy, is not a URL"
    return None if 200 <= status < 300 else f"it answered {status}"


def _notify(variable: str, target: str, letter: Letter | Notice) -> str | None:
    import apprise

    logging.getLogger("apprise").propagate = False  # Its messages may quote the address.
    if proxy := os.environ.get(PROXY_VARIABLE, "").strip():  # Apprise reads only the usual ones.
        os.environ.update(http_proxy=proxy, https_proxy=proxy, no_proxy="")
    # Without these, chat services would load Apprise's logo from the web.
    asset = apprise.AppriseAsset(
        app_id="nextpoll", app_desc="nextpoll", image_url_mask="", image_url_logo=""
    )
    services = apprise.Apprise(asset=asset)
    if not services.add(target):
        return f"{variable} holds no address that Apprise knows, such as mailto:// or slack://"
    subject, body = letter.subject, letter.body
    if all(each.url().startswith("mailto") for each in services):  # type: ignore[no-untyped-call]
        for service in services:
            service.headers["X-Nextpoll-Id"] = letter.message_id  # type: ignore[attr-defined]
    else:
        subject, body = inert(subject), inert(body)
    with services.notify(body, subject, body_format="text", log_level=logging.WARNING) as result:
        said = [entry.message for entry in result.logs()]
        return None if result else said[-1] if said else "it did not take the message"
