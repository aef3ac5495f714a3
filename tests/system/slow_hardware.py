"""Whole runs by IBS, PEBS and SPE, alone and beside the timer. The stand-in kernel samples the operations of real
workloads, which time themselves; its misses all come from DRAM, in 240 cycles."""

import shutil

import harness
import standin
from whole_runs import MACHINES, Case, called


class Workloads(Case):
    def assert_shares(self, way, report, key, truth):
        objects = {name: called(report, name) for name in truth}
        total = sum(each[key] for each in objects.values())
        for name, share in truth.items():
            self.assertAlmostEqual(objects[name][key] / total, share, delta=0.12, msg=(way, key, name))

    def check_shares(self, workload, accesses, **options):
        for way, report, output in self.reports(workload, **options):
            self.assert_shares(way, report, "latency_share", accesses)
            if report["method"] == "timer":
                self.assert_shares(way, report, "share", {name: float(share) for name, share in map(str.split, output.splitlines())})
            hottest = report["objects"][0]
            self.assertEqual((hottest["source"], hottest["source_latency"]), ("DRAM", 240), way)
            self.assertGreater(hottest["tlb_misses"], 0, way)

    def test_split(self):
        self.check_shares("split", {"new_heap_table": 0.6, "global_table": 0.3, "new_mapped_table": 0.1}, scale=25)

    def test_split_where_pebs_skids(self):
        self.check_shares("split", {"new_heap_table": 0.6, "global_table": 0.3, "new_mapped_table": 0.1}, scale=25,
                          ways=[("nehalem 6.1 2", "pebs", "pebs")])

    def test_reuse(self):
        """SPE's samples arrive after their block has been freed."""
        self.check_shares("reuse", {"new_request": 0.8, "new_response": 0.2}, scale=25)

    def test_chase(self):
        """Building the list takes more operations than walking it."""
        for way, report, _ in self.reports("chase", scale=20):
            nodes = report["objects"][0]
            self.assertEqual((nodes["site"][0]["function"], nodes["fields"][0]["name"]), ("new_node", "next"), way)
            self.assertEqual((nodes["fields"][0]["source"], nodes["fields"][0]["source_latency"]), ("DRAM", 240), way)
            self.assertGreater(nodes["fields"][0]["latency_share"], 0.5, way)
            text = " ".join(self.stallmap("report").stdout.split())
            self.assertIn("DRAM, 240 cycles", text, way)
            if report["method"] != "timer":
                self.assertIn("ranked by its share of the latency, not of time", text)
                self.assertNotIn("of the time", text)


class Words(Case):
    def test_hits_are_no_cache_problem(self):
        self.record(MACHINES["spe"], "auto", "tests/workloads/sharing.c", "padded", scale=400)
        self.assertIn("L1 hits: not a cache problem", self.stallmap("report").stdout)

    def test_silent_hardware_leaves_the_timers_report(self):
        self.live(MACHINES["spe"], "record", "--", harness.compiled("workloads/split.c"), env={"SCALE": "40"})
        report = self.json("report")
        self.assertEqual((report["hardware_method"], report["objects"][0]["site"][0]["function"]), (None, "new_heap_table"))
        self.assertIn("(spe) gave no samples", " ".join(report["notes"]))

    def test_wrong_hardware_is_doubted(self):
        report, _ = self.record(MACHINES["ibs"], "auto", "tests/workloads/split.c", scale=25, env={"STANDIN_WRONG": "1"})
        self.assertEqual(report["objects"][0]["site"][0]["function"], "new_heap_table")
        self.assertIn("The samplers disagree", " ".join(report["notes"]))


class Selftest(Case):
    def test_runs_the_workloads_by_hardware(self):
        program = shutil.copy(standin.counted("src/doctor/selftest/workloads.c"), self.folder)
        done = self.live(MACHINES["spe"], "doctor", "--selftest", env={"STANDIN_WORKLOADS": program}, status=None)
        for name in ("spe", r"timer\+spe"):
            for workload in ("split", "reuse", "chase"):
                self.assertRegex(done.stdout, rf"(?m)^  {name} +pass +{workload}:")
            self.assertRegex(done.stdout, rf"(?m)^  {name} +(pass|untried) +sharing:")


if __name__ == "__main__":
    harness.main()
