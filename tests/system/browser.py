"""Drives headless Chromium through its debugging pipe, with no network and no other package."""

import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import need

FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    """`problems` collects exceptions, console messages, dialogs and requests for anything but the page."""

    def __init__(self):
        need("chromium")
        self.home = tempfile.mkdtemp(prefix="stallmap-chromium-")
        (commands, self.writing), (self.reading, replies) = os.pipe(), os.pipe()

        def pipes_as_3_and_4():
            for target, moved in enumerate([fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (commands, replies)], 3):
                os.dup2(moved, target)

        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        with open(f"{self.home}/log", "w") as log:
            self.process = subprocess.Popen(["chromium", *FLAGS, *sandbox, f"--user-data-dir={self.home}", "about:blank"],
                                            preexec_fn=pipes_as_3_and_4, close_fds=False, stdout=log, stderr=log,
                                            env={**os.environ, "HOME": self.home})
        os.close(commands), os.close(replies)
        self.pending, self.last_id, self.session, self.problems, self.loaded, self.url = b"", 0, {}, [], False, None
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.screen()

    def close(self):
        os.close(self.writing)
        self.process.terminate()
        self.process.wait()
        os.close(self.reading)
        shutil.rmtree(self.home, ignore_errors=True)

    def receive(self):
        while b"\0" not in self.pending:
            more = os.read(self.reading, 1 << 20) if select.select([self.reading], [], [], 120)[0] else b""
            if not more:
                log = Path(self.home, "log").read_text()
                if not self.session and "sandbox" in log:
                    self.close()
                    raise unittest.SkipTest("Chromium cannot set up its sandbox here")
                raise RuntimeError(f"Chromium does not answer: {log[-1000:]}")
            self.pending += more
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        self.loaded |= event == "Page.loadEventFired"
        if (event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded", "Page.javascriptDialogOpening")
                or event == "Network.requestWillBeSent" and details["request"]["url"] != self.url):
            self.problems.append(details)
        return message

    def call(self, method, **params):
        self.last_id += 1
        os.write(self.writing, json.dumps({"id": self.last_id, "method": method, "params": params, **self.session}).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply and "exceptionDetails" not in reply["result"], (method, params, reply)
        return reply["result"]

    def screen(self, width=1280, height=900, theme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])

    def open(self, path):
        self.url, self.loaded = Path(path).resolve().as_uri(), False
        self.call("Page.navigate", url=self.url)
        while not self.loaded:
            self.receive()
        self.settle()

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)["result"].get("value")

    def settle(self):
        """Waits until the page has drawn what follows from a change of address or size."""
        self.value("new Promise(done => setTimeout(() => requestAnimationFrame(() => requestAnimationFrame(done))))")

    def go(self, place):
        self.value(f"""location.hash == {json.dumps(place)} || new Promise(done => {{
            addEventListener("hashchange", () => done(), {{once: true}}); location.hash = {json.dumps(place)}; }})""")
        self.settle()

    def each(self, selector, expression="e.textContent"):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text, windowsVirtualKeyCode=KEY_CODES.get(key, 0))
        self.settle()

    def screenshot(self, path):
        width, height = self.value("[innerWidth, document.documentElement.scrollHeight]")
        picture = self.call("Page.captureScreenshot", captureBeyondViewport=True,
                            clip={"x": 0, "y": 0, "width": width, "height": min(height, 2400), "scale": 1})
        Path(path).write_bytes(base64.b64decode(picture["data"]))
