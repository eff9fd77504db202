"""Drives a stock Firefox through WebDriver BiDi, since Playwright needs a build of its own."""

import json
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.servers import eventually, program

OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers = socket, count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def go_to(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def back(self):
        self._send("browsingContext.traverseHistory", context=self._context, delta=-1)

    def evaluate(self, expression):
        """None if it throws, as it may while the page is being replaced."""
        target = {"context": self._context}
        answer = self._exchange("script.evaluate", expression=expression, target=target, awaitPromise=True)
        return answer.get("result", {}).get("result")

    def find(self, selector):
        """Waits for it, on a page that has loaded."""
        expression = f"document.readyState == 'complete' && document.querySelector({json.dumps(selector)})"
        return {"sharedId": eventually(lambda: (self.evaluate(expression) or {}).get("sharedId"))}

    def read(self, selector, name):
        self.find(selector)
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).{name}")["value"]

    def click(self, selector):
        origin = {"type": "element", "element": self.find(selector)}
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})")
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._act("pointer", [move, *({"type": step, "button": 0} for step in ("pointerDown", "pointerUp"))])

    def type(self, text):
        self._act("key", [{"type": step, "value": key} for key in text for step in ("keyDown", "keyUp")])

    def _act(self, device, steps):
        actions = [{"type": device, "id": device, "actions": steps}]
        self._send("input.performActions", context=self._context, actions=actions)

    def _send(self, method, **params):
        answer = self._exchange(method, **params)
        assert answer["type"] == "success", answer
        return answer["result"]

    def _exchange(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._numbers), "method": method, "params": params}))
        return json.loads(self._socket.recv(timeout=60))


@contextmanager
def firefox(folder):
    folder.mkdir()
    preferences = (f'user_pref("{name}", {json.dumps(value)});' for name, value in OFFLINE.items())
    (folder / "user.js").write_text("\n".join(preferences))
    command = [program("firefox-esr"), "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    log = folder / "output.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            address = eventually(lambda: re.search(r"listening on (ws://\S+)\n", log.read_text()))[1]
            with connect(f"{address}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
