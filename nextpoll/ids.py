"""Ids that the warehouse can index, whatever a source sends."""

import hashlib

# PostgreSQL's indexes take about 2,700 bytes a row.
LONGEST_ID_BYTES = 2000


def id_digest(*parts: object) -> str:
    """Return 32 characters that stand for the parts. They are stored, so must never change."""
    text = "\0".join("" if part is None else str(part) for part in parts)
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()


def bounded_id(text: str) -> str:
    """Return the id itself, or its digest if it is too long to be indexed."""
    fits = 4 * len(text) <= LONGEST_ID_BYTES
    return (
        text if fits or len(text.encode(errors="replace")) <= LONGEST_ID_BYTES else id_digest(text)
    )
