"""The live views of mesh and bandwidth, in tmux."""

import json
import re

import harness
import screens
import uncore


class Screen(screens.Case):
    in_memory = True

    def setUp(self):
        super().setUp()
        self.server = uncore.Server(self.folder / "root", uncore.SKX, sockets=2)
        first, second = (uncore.Die(self.server, socket, capid6) for socket, capid6 in enumerate((0x0ffddfff, 0x07fffffe)))
        for controller in uncore.CONTROLLERS:
            first.send(controller, (3, 1), 33_000_000)
        first.send((4, 0), (4, 5), 1_200_000_000, event_offset=-4)
        second.send((4, 5), (0, 5), 6000)
        self.server.count("uncore_cha_25", 0, 0x73d, 4500)

    def start(self, *arguments, **variables):
        self.launch(uncore.STANDIN, *arguments, env={**self.server.environment(), **variables})

    def shows(self, *words, without=None):
        self.expect(*map(re.escape, words), absent=without)

    def test_keys_and_resizing(self):
        self.start("mesh", "--ring", "bl,ad", "--interval", "0.05", "--save", "saved")
        self.shows("socket 0: 26 CHAs, BL ring", "33M>[  7  ]", "|<33M", "|S4.5k|", "Arrows:", "q quit", without="scroll")
        self.assertIn("\x1b[31m33M>", self.colored())
        self.press("r")
        self.shows("AD ring", "1.2G>[  25 ]", without="33M")
        self.press("r s")
        self.shows("socket 1: 26 CHAs, BL ring", "^6.0k")
        self.press("t")
        self.shows("LLC reads", "arrows scroll", without="  25     ?")
        self.press("NPage")
        self.shows("  25     ?")
        self.press("t s Space")
        self.shows("socket 0", "paused")

        self.resize(40, 10)
        self.shows("socket 0", "arrows scroll", without="[  25 ]")
        self.press("Down " * 14 + "Right " * 4)
        self.shows("[  25 ]", "S4.5k")
        self.resize(2, 1)
        self.resize(120, 40)
        self.shows("socket 0", "[  0  ]", "[  25 ]", without="scroll")

        self.press("q")
        self.shows("status 0", without="socket")
        saved = json.loads((self.folder / "saved").read_text())
        self.assertEqual(saved["sockets"][0]["tiles"][-1]["counts"]["SF_EVICTION_ALL"], 4500 * saved["seconds"])

    def test_no_color_and_interrupt(self):
        self.start("mesh", NO_COLOR=1)
        self.shows("33M>")
        self.assertNotRegex(self.colored(), r"\x1b\[3[1-3]m")
        self.press("C-c")
        self.shows("status 0", without="socket")

    def test_it_ends_without_its_terminal(self):
        self.check_ends_without_its_terminal(uncore.STANDIN, "mesh", "--interval", 60, env=self.server.environment())

    def test_bandwidth_goes_on_until_interrupted(self):
        self.server.add_pmu("uncore_imc_0")
        self.server.count("uncore_imc_0", 1, 0x304, 1_000_000)
        self.start("bandwidth", "--interval", "0.05")
        self.shows("64.0\n\nsocket 0")
        self.press("C-c")
        self.shows("status 0")


if __name__ == "__main__":
    harness.main()
