"""The live views of mesh and bandwidth, in tmux."""

import json
import shlex
import time

import harness
import uncore


class Screen(uncore.Case):
    def setUp(self):
        super().setUp()
        harness.need("tmux")
        self.server = uncore.Server(self.folder / "root", uncore.SKX, sockets=2)
        first, second = (uncore.Die(self.server, socket, capid6) for socket, capid6 in enumerate((0x0ffddfff, 0x07fffffe)))
        for controller in uncore.CONTROLLERS:
            first.send(controller, (3, 1), 33_000_000)
        first.send((4, 0), (4, 5), 1_200_000_000, event_offset=-4)
        second.send((4, 5), (0, 5), 6000)
        self.server.count("uncore_cha_25", 0, 0x73d, 4500)

    def tmux(self, *arguments, **options):
        return self.execute("tmux", "-S", self.folder / "socket", "-f", "/dev/null", *arguments, **options).stdout

    def start(self, *arguments, **variables):
        command = ["env", "-u", "NO_COLOR", *(f"{k}={v}" for k, v in {**self.server.environment(), **variables}.items()),
                   str(uncore.STANDIN), *arguments]
        self.addCleanup(self.tmux, "kill-server", status=None)
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, f"trap : INT; {shlex.join(command)}; echo status $?; sleep 60")

    def shows(self, *words, without=None):
        for _ in range(500):
            screen = self.tmux("capture-pane", "-p")
            if all(word in screen for word in words) and not (without and without in screen):
                return screen
            time.sleep(0.02)
        self.fail(f"{words} never showed:\n{screen}")

    def test_keys_and_resizing(self):
        self.start("mesh", "--ring", "bl,ad", "--interval", "0.05", "--save", "saved")
        self.shows("socket 0: 26 CHAs, BL ring", "33M>[  7  ]", "|<33M", "|S4.5k|", "Arrows:", "q quit", without="scroll")
        self.assertIn("\x1b[31m33M>", self.tmux("capture-pane", "-p", "-e"))
        self.tmux("send-keys", "r")
        self.shows("AD ring", "1.2G>[  25 ]", without="33M")
        self.tmux("send-keys", "r", "s")
        self.shows("socket 1: 26 CHAs, BL ring", "^6.0k")
        self.tmux("send-keys", "t")
        self.shows("LLC reads", "arrows scroll", without="  25     ?")
        self.tmux("send-keys", "NPage")
        self.shows("  25     ?")
        self.tmux("send-keys", "t", "s", "Space")
        self.shows("socket 0", "paused")

        self.tmux("resize-window", "-x", 40, "-y", 10)
        self.shows("socket 0", "arrows scroll", without="[  25 ]")
        self.tmux("send-keys", *["Down"] * 11, *["Right"] * 4)
        self.shows("[  25 ]", "S4.5k")
        self.tmux("resize-window", "-x", 2, "-y", 1)
        self.tmux("resize-window", "-x", 120, "-y", 40)
        self.shows("socket 0", "[  0  ]", "[  25 ]", without="scroll")

        self.tmux("send-keys", "q")
        self.shows("status 0", without="socket")
        saved = json.loads((self.folder / "saved").read_text())
        self.assertEqual(saved["sockets"][0]["tiles"][-1]["counts"]["SF_EVICTION_ALL"], 4500 * saved["seconds"])

    def test_no_color_and_interrupt(self):
        self.start("mesh", NO_COLOR=1)
        self.shows("33M>")
        self.assertNotRegex(self.tmux("capture-pane", "-p", "-e"), r"\x1b\[3[1-3]m")
        self.tmux("send-keys", "C-c")
        self.shows("status 0", without="socket")

    def test_bandwidth_goes_on_until_interrupted(self):
        self.server.add_pmu("uncore_imc_0")
        self.server.count("uncore_imc_0", 1, 0x304, 1_000_000)
        self.start("bandwidth", "--interval", "0.05")
        self.shows("64.0\n\nsocket 0")
        self.tmux("send-keys", "C-c")
        self.shows("status 0")


if __name__ == "__main__":
    harness.main()
