"""Numbers in sentences."""


def counted(number: int, noun: str) -> str:
    """Write a count with its noun: ``1 post``, ``1,200 posts``, ``2 categories``."""
    plural = f"{noun[:-1]}ies" if noun.endswith(("ry", "py")) else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
