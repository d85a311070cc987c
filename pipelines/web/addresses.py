"""Where the web app and Dagster listen, and where people reach them."""

import os
import socket

from nextpoll.errors import NextpollError
from warehouse.workspace import Workspace

# 'nextpoll up' tells its parts by these where it has put the two.
APP_VARIABLE = "NEXTPOLL_UP_APP_URL"
DAGSTER_VARIABLE = "NEXTPOLL_UP_DAGSTER_URL"


def listen(host: str, port: int, flags: str = "--host or --port") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise NextpollError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another {flags}."
        ) from None
    # Inherited by each connection, which would otherwise stall 40 ms between head and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    return http_url(*listener.getsockname()[:2])


def http_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def app_url(workspace: Workspace) -> str:
    """Return the web app's address for links in alerts, or "" if it is not known."""
    return (workspace.config.monitor.public_url or os.environ.get(APP_VARIABLE, "")).rstrip("/")


def dagster_url(workspace: Workspace) -> str:
    url = workspace.config.monitor.dagster_url or os.environ.get(DAGSTER_VARIABLE, "")
    return url.rstrip("/")
