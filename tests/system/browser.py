"""Drives a headless browser, with no network and no other package: Chromium, or with STALLMAP_TEST_BROWSER=firefox that."""

import base64
import fcntl
import json
import os
import select
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from harness import need

FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND",
         "--disable-ipc-flooding-protection"]  # or it ignores changes of address past 200 in 10 s
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


def start_browser():
    return {"chromium": Chromium, "firefox": Firefox}[os.environ.get("STALLMAP_TEST_BROWSER", "chromium")]()


class Browser:
    def settle(self):
        """Waits until the page has drawn what follows from a change of address or size."""
        self.value("new Promise(done => setTimeout(() => requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(done)))))")

    def follow(self, script):
        """Runs a script that changes the address."""
        self.value(f"new Promise(done => {{ addEventListener('popstate', () => done(), {{once: true}}); {script}; }})")
        self.settle()

    def go(self, place):
        if self.value("location.hash") != place:
            self.follow(f"location.hash = {json.dumps(place)}")

    def back(self):
        self.follow("history.back()")

    def each(self, selector, expression="e.textContent"):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def activate(self, selector, text=""):
        """Presses Enter on the first such element whose text begins so."""
        self.value(f"[...document.querySelectorAll({json.dumps(selector)})].find(e => e.textContent.startsWith({json.dumps(text)})).focus()")
        self.press("Enter")


class Chromium(Browser):
    """Through its debugging pipe. `problems` collects exceptions, console messages, dialogs and requests for anything but the page."""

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
        self.settle()

    def load(self, method, **params):
        self.loaded = False
        self.call(method, **params)
        while not self.loaded:
            self.receive()
        self.settle()

    def open(self, path, place=""):
        self.url = Path(path).resolve().as_uri()
        self.load("Page.navigate", url=self.url + place)

    def reload(self):
        self.load("Page.reload")

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)["result"].get("value")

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


class Firefox(Browser):
    """Through Marionette, on a loopback port of its choice. `problems` collects the page's errors."""

    PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0, "focusmanager.testmode": True}
    KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c",
            "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}

    def __init__(self):
        need("firefox-esr")
        self.home = Path(tempfile.mkdtemp(prefix="stallmap-firefox-"))
        (self.home / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in self.PREFERENCES.items()))
        self.process = subprocess.Popen(["firefox-esr", "--headless", "--marionette", "--remote-allow-system-access", "--profile", self.home],
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env={**os.environ, "HOME": str(self.home)})
        port = self.home / "MarionetteActivePort"
        while not (port.exists() and port.read_text()):
            assert self.process.poll() is None, "Firefox did not start"
            time.sleep(0.2)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as connection:
            self.stream = connection.makefile("rwb")
        self.problems = []
        self.receive()
        self.call("WebDriver:NewSession")
        self.call("WebDriver:SetWindowRect", width=1400, height=1100)

    def close(self):
        self.stream.close()
        self.process.terminate()
        self.process.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    def receive(self):
        return json.loads(self.stream.read(int(b"".join(iter(lambda: self.stream.read(1) or b":", b":")))))

    def call(self, method, **params):
        message = json.dumps([0, 1, method, params]).encode()
        self.stream.write(b"%d:%b" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, (method, params, error)
        return result["value"] if "value" in (result or {}) else result

    def in_browser_window(self, script):
        self.call("Marionette:SetContext", value="chrome")
        self.call("WebDriver:ExecuteScript", script=script, args=[])
        self.call("Marionette:SetContext", value="content")

    def screen(self, width=1280, height=900, theme="light"):
        self.in_browser_window(f"""gBrowser.selectedBrowser.style = "width: {width}px; height: {height}px; max-width: {width}px; max-height: {height}px";
                                   Services.prefs.setIntPref("layout.css.prefers-color-scheme.content-override", {int(theme == "light")})""")
        while self.value("[innerWidth, matchMedia('(prefers-color-scheme: light)').matches]") != [width, theme == "light"]:
            self.settle()
        self.settle()

    def load(self, method, **params):
        self.call(method, **params)
        self.value("addEventListener('error', event => (window.problems ??= []).push(event.message))")
        self.settle()

    def open(self, path, place=""):
        self.load("WebDriver:Navigate", url=Path(path).resolve().as_uri() + place)

    def reload(self):
        self.load("WebDriver:Refresh")

    def value(self, expression):
        result, problems = self.call("WebDriver:ExecuteScript", args=[],
                                     script=f"return Promise.resolve({expression}).then(result => [result, window.problems?.splice(0) ?? []])")
        self.problems += problems
        return result

    def press(self, *keys):
        strokes = [{"type": kind, "value": self.KEYS.get(key, key)} for key in keys for kind in ("keyDown", "keyUp")]
        self.call("WebDriver:PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])
        self.settle()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("WebDriver:TakeScreenshot", full=True)))
