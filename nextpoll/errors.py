"""The one kind of error that is the user's to fix."""


class NextpollError(Exception):
    """Bad input or configuration. The message is one line: what happened, to what, what to do.

    The command line prints it without a traceback. Any other exception is a bug.
    """
