"""Runs a command in tmux, at 80x24 to begin with, and reads its screen."""

import os
import pty
import re
import shlex
import subprocess
import time

import harness

USUAL, LARGE = (80, 24), (120, 30)


class Case(harness.Case):
    size = USUAL

    def tmux(self, *arguments, **options):
        return self.execute("tmux", "-u", "-f", os.devnull, "-S", self.folder / "socket", *arguments, **options).stdout

    def launch(self, *command, env=None):
        harness.need("tmux")
        variables = {"LC_ALL": "C.UTF-8", "NO_COLOR": "", **(env or {})}
        line = shlex.join(map(str, ["env", *(f"{name}={value}" for name, value in variables.items()), *command]))
        self.addCleanup(self.tmux, "kill-server", status=None)
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "sh", "-c", f"trap : INT; {line}; echo status $?; read line",
                  ";", "set", "status", "off", ";", "resize-window", "-x", 80, "-y", 24)
        self.addCleanup(self.interrupt)

    def interrupt(self):
        """Not by a hang-up, whose SIGCONT can leave LeakSanitizer spinning for ever."""
        if not re.search(r"status \d", self.tmux("capture-pane", "-p")):
            self.press("C-c")
        self.expect("status 0")

    def expect(self, *patterns, absent=None):
        """Waits for a screen that matches all the regular expressions. SHOW_SCREENS=1 prints it."""
        deadline = time.monotonic() + 20
        while True:
            text = self.tmux("capture-pane", "-p")
            if all(re.search(pattern, text, re.MULTILINE) for pattern in patterns) and not (absent and absent in text):
                if os.environ.get("SHOW_SCREENS"):
                    print(text)
                return text
            self.assertLess(time.monotonic(), deadline, f"{patterns} not in\n{text}")
            time.sleep(0.02)

    def colored(self):
        return self.tmux("capture-pane", "-pe")

    def press(self, keys):
        self.tmux("send-keys", *keys.split())

    def resize(self, columns, lines):
        self.size = columns, lines
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def window(self, keys, title, *patterns):
        """The keys lead to this window of `top`, which fits the screen, and fits again after a resize."""
        def check():
            self.expect(rf"\A{title}.*\n(.*\n){{{self.size[1] - 2}}}.*(quit|back)$", *patterns)

        self.press(keys)
        check()
        self.resize(*(LARGE if self.size == USUAL else USUAL))
        check()

    def check_ends_without_its_terminal(self, *command, env=None):
        """The terminal is not its controlling one, so no SIGHUP tells it."""
        ours, its = pty.openpty()
        with subprocess.Popen(list(map(str, command)), stdin=its, stdout=its, start_new_session=True,
                              env={**os.environ, "TERM": "xterm", **(env or {})}) as process:
            os.close(its)
            with open(ours, "rb", buffering=0) as terminal:
                drawn = b""
                while b"quit" not in drawn:
                    drawn += terminal.read(4096)
            try:
                self.assertIn(process.wait(20), (0, 1))
            finally:
                process.kill()

    def quit(self):
        self.press("q")
        self.expect("^status 0")
