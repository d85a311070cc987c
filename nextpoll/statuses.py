"""What an HTTP status says about asking again."""

FIRST_SERVER_ERROR = 500
PASSING_CLIENT_ERRORS = (408, 429)


def may_pass(status: int) -> bool:
    """Tell whether the status speaks of the server's state, not of the page."""
    return status >= FIRST_SERVER_ERROR or status in PASSING_CLIENT_ERRORS


def asks_for_pause(status: int, has_retry_after: bool) -> bool:
    return status == 429 or (status == 503 and has_retry_after)
