"""IBS, PEBS and SPE from open to report, through the stand-in kernel. The subject's source has the answers."""

import harness
import standin

ZENS = [f"zen{number} {kernel}" for number in (2, 3, 4, 5) for kernel in ("6.1 0", "6.2 1", "6.14 2")]
INTELS = [f"{name} 6.1 2" for name in ("skylake-sp", "sapphire-rapids", "sierra-forest", "alder-lake")]
METHODS = {**dict.fromkeys(ZENS, "ibs"), **dict.fromkeys(INTELS, "pebs"), "neoverse 6.1 2": "spe"}


class Recording(standin.Case):
    def record(self, setup, *options, arguments=()):
        return self.standin(setup, "record", *options, "--", standin.subject(), *arguments)

    def test_names_the_objects_on_every_machine(self):
        for setup, method in METHODS.items():
            with self.subTest(setup):
                self.record(setup, "--method", method)
                report = self.json("report")
                self.assertEqual(report["method"], method)
                # PEBS samples stores apart from loads, at another rate.
                accesses = 900 if method == "pebs" else 1000
                self.assertEqual(report["samples"], {**report["samples"], "total": 1250 if method == "ibs" else accesses,
                                                     "with_address": accesses, "named": accesses, "lost": 0})
                table, settings, *journal = report["objects"]
                self.assertEqual((table["site"][0]["function"], table["code"][0]["function"]), ("new_table", "scan"))
                self.assertEqual((table["samples"], table["weight"]), (700, 600 * 300 + 100 * 500))
                self.assertEqual((settings["name"], settings["samples"], settings["weight"]), ("settings", 200, 200 * 50))
                self.assertEqual([(each["name"], each["samples"]) for each in journal], [("journal", 100)] * (method != "pebs"))

    def test_weighs_each_sample_by_its_period(self):
        for setup in ["zen4 6.14 2", "sapphire-rapids 6.1 2"]:
            self.record(setup, "--method", METHODS[setup], arguments=["uneven"])
            self.assertEqual([(each["samples"], each["share"]) for each in self.json("report")["objects"]], [(100, 0.75), (300, 0.25)])

    def test_finds_false_sharing_with_or_without_hitm(self):
        for setup in ["zen3 6.1 0", "zen4 6.14 2", "skylake-sp 6.1 2", "neoverse 6.1 2"]:
            with self.subTest(setup):
                self.record(setup, "--method", METHODS[setup], arguments=["share"])
                [sharing] = self.json("report")["sharing"]
                self.assertEqual(sharing["verdict"], "false")
                self.assertEqual({access["field"] for access in sharing["accesses"]}, {"mine", "yours"})

    def test_says_which_method_it_took_and_why(self):
        for setup, words in [("zen4 6.14 2", "by ibs"), ("zen4 6.1 0", "whole CPUs"), ("zen4 6.2 2", "ibs is not permitted")]:
            self.assertIn(words, self.standin(setup, "run", "--", standin.subject()).stderr)

    def test_a_named_method_that_is_refused_is_an_error(self):
        done = self.standin("zen4 6.2 2", "record", "--method", "ibs", "--", standin.subject(), status=125)
        self.assertIn("perf_event_paranoid=1", done.stderr)
        self.assertIn("AMD", self.standin("skylake-sp 6.1 2", "record", "--method", "ibs", "--", "true", status=125).stderr)

    def test_leaves_out_quick_loads(self):
        for setup in ["zen3 6.2 1", "zen5 6.15 2", "alder-lake 6.1 2", "neoverse 6.1 2"]:
            with self.subTest(setup):
                self.record(setup, "--method", METHODS.get(setup, "ibs"), "--min-latency", 400)
                loads = [(each["samples"], each["weight"]) for each in self.json("report")["objects"] if each["name"] != "journal"]
                self.assertEqual(loads, [(100, 100 * 500)])


class DryRun(standin.Case):
    def test_prints_the_published_encodings(self):
        for setup, wanted in {
            "zen3 6.1 2": ["type=11 config=0x80000 sample_freq=4001 exclude_kernel=0"],
            "zen5 6.14 2": ["type=11 config=0x80000 config2=0x1 sample_freq=4001 exclude_kernel=1"],
            "skylake-sp 6.1 2": ["config=0x1cd config1=0x1e sample_freq=4001 precise_ip=2", "config=0x82d0 "],
            "alder-lake 6.1 2": ["type=4 config=0x8203 .* cpus=0-1", "type=8 config=0x5d0 config1=0x1e .* cpus=2-3"],
            "neoverse 6.1 2": ["type=12 config=0x600010001 sample_period=16384"],
        }.items():
            done = self.stallmap("record", "--sysroot", self.saved(setup), "--dry-run", "--", "touch", "ran")
            for pattern in wanted:
                self.assertRegex(done.stdout, pattern)
        self.assertFalse((self.folder / "ran").exists() or (self.folder / "stallmap.rec").exists())


if __name__ == "__main__":
    harness.main()
