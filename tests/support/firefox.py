"""Drives Debian's Firefox through WebDriver BiDi, with a few of the names of Playwright's pages.

Playwright itself needs commands that only its own build of Firefox has.
"""

import json
import re
import subprocess
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

from websockets.sync.client import connect

from tests.support import wait_until

_KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Shift": "\ue008", "ArrowDown": "\ue015", "Space": " "}
# Nothing but loopback is reached: every name resolves to it.
_PREFERENCES = 'user_pref("network.dns.forceResolve", "127.0.0.1");'


@contextmanager
def firefox(program, profile):
    (profile / "user.js").write_text(_PREFERENCES)
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            with connect(f"{found[0]}/session", proxy=None, max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


class Firefox:
    """A browser, a context and a page in one, since the tests use one page at a time."""

    def __init__(self, socket):
        self._socket, self._ids = socket, count(1)
        self._send("session.new", capabilities={})
        self.mouse = SimpleNamespace(move=self._move, click=self._click)
        self.keyboard = SimpleNamespace(press=self._press, type=lambda t: [*map(self._press, t)])

    def new_context(self, viewport):
        self._tab = self._send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", context=self._tab, viewport=viewport)
        return self

    def new_page(self):
        return self

    def close(self):
        self._send("browsingContext.close", context=self._tab)

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, source, argument=None):
        value = f"(f => typeof f == 'function' ? f({json.dumps(argument)}) : f)({source})"
        expression, target = f"JSON.stringify({value} ?? null)", {"context": self._tab}
        outcome = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=False
        )
        assert "result" in outcome, outcome
        return json.loads(outcome["result"]["value"])

    def wait_for_function(self, source):
        wait_until(lambda: self.evaluate(source))

    def _move(self, x, y, steps=1):
        self._act(
            "pointer", {"type": "pointerMove", "x": round(x), "y": round(y), "duration": steps}
        )

    def _click(self, x, y):
        self._move(x, y)
        self._act(
            "pointer", *({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        )

    def _press(self, chord):
        keys = [_KEYS.get(key, key) for key in chord.split("+")]
        down = [{"type": "keyDown", "value": key} for key in keys]
        self._act("key", *down, *({"type": "keyUp", "value": key} for key in reversed(keys)))

    def _act(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])

    def _send(self, method, **parameters):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (answer := json.loads(self._socket.recv(120))).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]
