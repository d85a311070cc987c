"""Damages a document at random, in its bytes or in the values of its JSON."""

import json
import re

_PIECES = [
    *(b"<", b">", b"&", b'"', b"'", b"\0", b"\xff", b"\\", b"\n", b",", b"{", b"]", b"<![CDATA["),
    *(
        b"<!--",
        b"&#xD800;",
        b"&#99999999;",
        b"\\ud800",
        b"9" * 30,
        b"9" * 5000,
        b"-",
        b"%",
        b"://[",
    ),
    *(
        b"<a>" * 400,
        b"[" * 3000,
        b"<!DOCTYPE a [<!ENTITY e 'x'>]>",
        "٣²𝟗\u202e".encode(),
        b" " * 9999,
    ),
]
_VALUES = [
    None,
    True,
    0,
    -1,
    1e308,
    10**30,
    "",
    "\0",
    "\ud800",
    "²",
    [],
    {},
    [[]],
    [{}],
    [None],
    {"": {}},
]
_SCRIPT = re.compile(rb"window\.[\w.]+ = ")


def mutated(content, draw):
    for _ in range(draw.randint(1, 4)):
        content = draw.choice((_in_bytes, _in_values))(content, draw)
    return content


def _in_bytes(content, draw):
    start = draw.randint(0, len(content))
    end = min(len(content), start + draw.choice((0, 0, 1, 5, 40, 400)))
    other = draw.randint(0, len(content))
    new = draw.choice(
        [
            draw.choice(_PIECES),
            draw.choice(_PIECES),
            content[other : other + 60],
            content[start:end] * draw.choice((0, 2, 50)),
            draw.randbytes(2),
        ]
    )
    return content[:start] + (new + content[end:] if draw.random() < 0.95 else b"")


def _in_values(content, draw):
    prefix = found[0] if (found := _SCRIPT.match(content)) else b""
    body = content[len(prefix) :]
    for pieces in ([body], body.splitlines()):
        try:
            values = [json.loads(piece) for piece in pieces]
            places = list(_places(values))
            holder, key = draw.choice(places)
            holder[key] = draw.choice(_VALUES)
            return prefix + "\n".join(map(json.dumps, values)).encode()
        except (ValueError, RecursionError, IndexError):
            continue
    return _in_bytes(content, draw)


def _places(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield value, key
        yield from _places(value[key])
