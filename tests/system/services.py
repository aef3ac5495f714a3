"""Helpers for tests that record programs while they run, as root or as an ordinary user."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
import unittest

from harness import BUILD, STALLMAP, compiled
from profiling import ProfileCase, need_perf_events, need_timer

ORDINARY_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


def wait_until(condition, seconds=60):
    deadline = time.time() + seconds
    while not condition():
        if time.time() > deadline:
            raise TimeoutError(f"waited {seconds} s in vain")
        time.sleep(0.01)


def open_files(pid):
    """A descriptor may close between the listing and the look at it."""
    found = []
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            found.append(os.readlink(f"/proc/{pid}/fd/{fd}"))
    return found


def need_namespaces(*flags):
    if subprocess.run(["unshare", *flags, "true"], capture_output=True).returncode:
        raise unittest.SkipTest(f"unshare {' '.join(flags)} is not allowed here")


def service(*flags):
    return compiled("awkward/service.c", "-O2", "-g", *flags)


class ServiceCase(ProfileCase):
    user = []
    tool = STALLMAP

    def setUp(self):
        super().setUp()
        need_timer()

    def become_ordinary_user(self):
        """The build folder may be closed to that user, so the product is copied."""
        self.folder.chmod(0o777)
        for name in "stallmap", "libstallmap-preload.so":
            shutil.copy(BUILD / name, self.folder)
        self.user, self.tool = ORDINARY_USER, self.folder / "stallmap"
        need_perf_events(65534 if ORDINARY_USER else None)

    def spawn(self, *command):
        child = subprocess.Popen([*self.user, *map(str, command)], cwd=self.folder, text=True, start_new_session=True,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(self.end, child)
        return child

    def end(self, child):
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        for stream in child.stdin, child.stdout, child.stderr:
            stream.close()

    def start(self, *command):
        """Starts tests/awkward/service.c, or a command that leads to it."""
        child = self.spawn(*command or [shutil.copy(service(), self.folder)])
        self.assertEqual(child.stdout.readline(), "ready\n")
        return child

    def ask(self, child, *commands):
        for command in commands:
            print(command, file=child.stdin, flush=True)
            answer = int(child.stdout.readline())
        return answer

    def attach(self, *options, launcher=()):
        """Returns the recorder once it has written to its file."""
        recording = self.folder / "stallmap.rec"
        recording.unlink(missing_ok=True)
        recorder = self.spawn(*launcher, self.tool, "record", "--method=timer", *options)
        wait_until(lambda: recorder.poll() is not None or recording.exists() and recording.stat().st_size > 12)
        return recorder

    def detach(self, recorder):
        """Presses Ctrl-C, and returns the report."""
        recorder.send_signal(signal.SIGINT)
        return self.finish(recorder)

    def finish(self, recorder):
        said = recorder.communicate(timeout=60)[1]
        self.assertEqual(recorder.returncode, 0, said)
        return self.json("report")

    def assert_notes(self, report, *words):
        self.assertTrue([note for note in report["notes"] if all(word in note for word in words)], report["notes"])
