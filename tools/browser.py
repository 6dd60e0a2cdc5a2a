"""Drives a headless Chromium or Firefox, for the HTML report's tests and picture.

Input goes through the browser's own event handling, as a user's would. Chromium is reached over
its debugging pipe, and Firefox by WebDriver BiDi on a loopback port.
"""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import websocket

TIMEOUT_S = 120
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
# Each key's number in Chromium, and its character in WebDriver.
KEYS = {"Tab": (9, "\ue004"), "Enter": (13, "\ue006"), "Shift": (16, "\ue008"),
        "Escape": (27, "\ue00c"), "End": (35, "\ue010"), "Home": (36, "\ue011"),
        "ArrowLeft": (37, "\ue012"), "ArrowUp": (38, "\ue013"), "ArrowRight": (39, "\ue014"),
        "ArrowDown": (40, "\ue015")}


class Browser:
    """One tab. `problems` and `requests` are those of the page that was opened last."""

    def __init__(self, name):
        self.program = shutil.which(name)
        if not self.program:
            raise RuntimeError(f"{name} is not on the PATH")
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.events, self.last_id, self.process = [], 0, None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()
        self.profile.cleanup()

    def receive(self):
        message = json.loads(self.read())
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.last_id += 1
        self.write({"id": self.last_id, "method": method, "params": params})
        while (answer := self.receive()).get("id") != self.last_id:
            pass
        if "error" in answer:
            raise RuntimeError(f"{method}: {answer['error']} {answer.get('message', '')}")
        return answer["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def resize(self, width, height=900):
        self.set_size(width, height)
        self.evaluate(f"{TWO_FRAMES}.then(() => {TWO_FRAMES})")

    def open(self, path, width=1200, dark=False):
        self.set_dark(dark)
        self.set_size(width, 900)
        self.events.clear()
        self.navigate(path.resolve().as_uri())
        self.evaluate(TWO_FRAMES)
        return self

    def each(self, selector, expression):
        """The value of an expression in `it`, for each element that matches."""
        matches = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{matches}.map(it => {expression})")

    def point(self, selector, across=0.5, down=0.5):
        """A place in the first element that matches, which is scrolled into view."""
        first = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{first}.scrollIntoView({{block: 'center'}}), {TWO_FRAMES}")
        box = self.evaluate(f"{first}.getBoundingClientRect().toJSON()")
        return round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])

    def hover(self, selector, *where):
        self.mouse(("move", self.point(selector, *where)))

    def click(self, selector, *where):
        self.drag(self.point(selector, *where))

    def drag(self, start, end=None):
        self.mouse(("move", start), ("down", start), *[("move", end)] * bool(end),
                   ("up", end or start))


class Chromium(Browser):
    FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
             "--remote-debugging-pipe"]

    def __init__(self):
        super().__init__("chromium")
        self.unread, self.session = b"", {}

    def start(self):
        flags = self.FLAGS + [f"--user-data-dir={self.profile.name}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # it refuses to start as root otherwise
        # It reads commands from descriptor 3 and answers on 4.
        plumbing = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self.process = subprocess.Popen([*plumbing, self.program, *flags, "about:blank"],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        start_new_session=True)
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def read(self):
        pipe = self.process.stdout.fileno()
        while b"\0" not in self.unread:
            more = select.select([pipe], [], [], TIMEOUT_S)[0] and os.read(pipe, 1 << 20)
            if not more:
                raise RuntimeError("Chromium does not answer")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return message

    def write(self, command):
        self.process.stdin.write(json.dumps({**command, **self.session}).encode() + b"\0")
        self.process.stdin.flush()

    def set_size(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def set_dark(self, dark):
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])

    def navigate(self, url):
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()

    @property
    def problems(self):
        return self.seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
                         "Page.javascriptDialogOpening")

    @property
    def requests(self):
        urls = [request["request"]["url"] for request in self.seen("Network.requestWillBeSent")]
        return urls[1:]  # the first is the page

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def mouse(self, *steps):
        kinds = {"move": "mouseMoved", "down": "mousePressed", "up": "mouseReleased"}
        button = "none"
        for step, (x, y) in steps:
            button = "left" if step == "down" else button
            self.call("Input.dispatchMouseEvent", type=kinds[step], x=x, y=y, button=button,
                      clickCount=int(step != "move"))

    def tap(self, selector, *where):
        x, y = self.point(selector, *where)
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[{"x": x, "y": y}])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.evaluate(TWO_FRAMES)

    def press(self, *keys, shift=False):
        """Each key is a character, or one of KEYS."""
        for key in keys:
            event = dict(key=key, modifiers=8 * shift,
                         windowsVirtualKeyCode=KEYS[key][0] if key in KEYS else 0)
            text = "\r" if key == "Enter" else "" if key in KEYS else key
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def screenshot(self):
        """What the window shows, as a PNG."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class Firefox(Browser):
    # It must fetch nothing of its own, and scrolling must be over when a call returns.
    PREFERENCES = {"network.proxy.type": 0, "network.dns.disabled": True,
                   "network.captive-portal-service.enabled": False,
                   "network.connectivity-service.enabled": False,
                   "general.smoothScroll": False, "dom.ipc.processPrelaunch.enabled": False,
                   "ui.useOverlayScrollbars": 1}

    def __init__(self):
        super().__init__("firefox-esr")

    def start(self):
        folder = Path(self.profile.name)
        (folder / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in self.PREFERENCES.items()))
        self.process = subprocess.Popen(
            [self.program, "--headless", "--no-remote", "--profile", folder,
             "--remote-debugging-port", "0", "about:blank"],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": str(folder)}, start_new_session=True)
        address, deadline = folder / "WebDriverBiDiServer.json", time.monotonic() + TIMEOUT_S
        while not (address.exists() and address.read_text().rstrip().endswith("}")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("Firefox does not start")
            time.sleep(0.1)
        port = json.loads(address.read_text())["ws_port"]
        self.socket = websocket.create_connection(f"ws://127.0.0.1:{port}/session", TIMEOUT_S,
                                                  suppress_origin=True, http_no_proxy=["127.0.0.1"])
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", contexts=[self.context], events=[
            "log.entryAdded", "network.beforeRequestSent", "browsingContext.userPromptOpened"])

    def read(self):
        return self.socket.recv()

    def write(self, command):
        self.socket.send(json.dumps(command))

    def set_size(self, width, height):
        self.call("browsingContext.setViewport", context=self.context,
                  viewport={"width": width, "height": height})

    def set_dark(self, dark):
        if dark:
            raise RuntimeError("Firefox cannot change to dark while it runs")

    def navigate(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    @property
    def problems(self):
        return self.seen("log.entryAdded", "browsingContext.userPromptOpened")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self.seen("network.beforeRequestSent")
                if not event["navigation"] and not event["request"]["url"].startswith("data:")]

    def evaluate(self, expression):
        answer = self.call("script.evaluate", target={"context": self.context}, awaitPromise=True,
                           expression=f"Promise.resolve(({expression}))"
                                      ".then(value => JSON.stringify(value ?? null))")
        if answer["type"] != "success":
            raise RuntimeError(f"{expression}: {answer['exceptionDetails']['text']}")
        return json.loads(answer["result"]["value"])

    def perform(self, **source):
        self.call("input.performActions", context=self.context, actions=[source])

    def mouse(self, *steps, kind="mouse"):
        self.perform(type="pointer", id=kind, parameters={"pointerType": kind}, actions=[
            {"type": "pointerMove", "x": x, "y": y} if step == "move"
            else {"type": "pointer" + step.title(), "button": 0} for step, (x, y) in steps])

    def tap(self, selector, *where):
        point = self.point(selector, *where)
        self.mouse(("move", point), ("down", point), ("up", point), kind="touch")

    def press(self, *keys, shift=False):
        def stroke(key, inside=()):
            value = KEYS[key][1] if key in KEYS else key
            return [{"type": "keyDown", "value": value}, *inside, {"type": "keyUp", "value": value}]

        actions = [action for key in keys for action in stroke(key)]
        self.perform(type="key", id="keys", actions=stroke("Shift", actions) if shift else actions)

    def screenshot(self):
        return base64.b64decode(
            self.call("browsingContext.captureScreenshot", context=self.context)["data"])
