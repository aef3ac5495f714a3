"""--format pprof, as the real pprof reads it."""

import re

import harness
from recordings import IN_DOUBT, Recording
from shop import shop


class Pprof(harness.Case):
    def setUp(self):
        super().setUp()
        harness.need("go")

    def pprof(self, recording, *arguments):
        recording.save(self.folder / "stallmap.rec", seconds=2)
        self.stallmap("report", "--format", "pprof", "-o", "profile.pb.gz")
        done = self.execute("go", "tool", "pprof", *arguments, "profile.pb.gz", env={"GOTOOLCHAIN": "local", "PPROF_TMPDIR": str(self.folder)})
        self.assertEqual(done.stderr, "")
        return done.stdout

    def top(self, recording, *arguments):
        """Flat and cumulative values by name."""
        rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.*)$", self.pprof(recording, "-top", *arguments), re.M)
        return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}

    def test_data_is_on_top_of_the_code_that_waits_for_it(self):
        self.assertEqual(self.top(shop().other(50, IN_DOUBT), "-sample_index=samples"), {
            "[heap] load:10": (500, 500), "[global] table": (200, 200), "[global] stats": (200, 200),
            "[no memory access]": (100, 100), "[unknown]": (50, 50),
            "revenue": (0, 500), "look_up": (0, 200), "count": (0, 200), "compute": (0, 150)})

    def test_values_are_cpu_time_by_default_and_latency_on_request(self):
        self.assertEqual(self.top(shop(), "-unit=ms")["[heap] load:10"], (1000, 1000))
        self.assertEqual(self.top(shop(), "-sample_index=latency", "-unit=cycles")["[global] table"], (200 * 14, 200 * 14))

    def test_hiding_the_data_leaves_an_ordinary_profile(self):
        lines = self.top(shop(), "-sample_index=samples", "-lines", r"-hide=^\[")
        self.assertEqual((lines["revenue shop.c:20"], lines["revenue shop.c:21"]), ((300, 300), (200, 200)))

    def test_labels(self):
        self.assertEqual(set(self.top(shop(), "-tagfocus=type=struct stats")), {"[global] stats", "count"})

    def test_no_samples(self):
        self.assertIn("Samples:", self.pprof(Recording(), "-raw"))


harness.main()
