"""Whole runs by IBS, PEBS and SPE, alone and beside the timer. The stand-in kernel samples the operations of real
workloads, which time themselves; its misses all come from DRAM, in 240 cycles."""

import shutil

import harness
import profiling
import standin

MACHINES = {"ibs": "zen4 6.14 2", "pebs": "sapphire-rapids 6.1 2", "spe": "neoverse 6.1 2"}
WAYS = [(setup, hardware, method) for hardware, setup in MACHINES.items() for method in (hardware, "auto")]
# At the usual rates a run has as few as 100 loads among its samples.
DENSE = "-F", 12007, "--no-stacks", "--overhead", 20


def called(report, name):
    [found] = [each for each in report["objects"] if name in [each["name"], *(frame["function"] for frame in each["site"][:1])]]
    return found


class Case(standin.Case):
    def setUp(self):
        super().setUp()
        profiling.need_timer()

    def record(self, setup, method, source, *arguments, scale, options=(), env=None):
        done = self.live(setup, "record", "--method", method, *options, "--", standin.counted(source), *arguments,
                         env={"SCALE": str(scale), **(env or {})})
        return self.json("report"), done.stdout

    def reports(self, workload, *arguments, scale, options=DENSE, ways=WAYS):
        for setup, hardware, method in ways:
            report, output = self.record(setup, method, f"tests/workloads/{workload}.c", *arguments, scale=scale, options=options)
            self.assertEqual((report["method"], report["hardware_method"], report["ranked_by"]),
                             ("timer", hardware, "time") if method == "auto" else (hardware, hardware, "latency"))
            self.assertNotIn("disagree", " ".join(report["notes"]))
            yield f"{hardware} by {method}", report, output


class Workloads(Case):
    def assert_shares(self, way, report, key, truth):
        objects = {name: called(report, name) for name in truth}
        total = sum(each[key] for each in objects.values())
        samples = sum(each["samples" if key == "share" else "hardware_samples"] for each in objects.values())
        self.assertGreater(samples, 100, (way, key))
        for name, share in truth.items():
            margin = 0.06 + 4 * profiling.standard_error(share, samples)
            self.assertAlmostEqual(objects[name][key] / total, share, delta=margin, msg=(way, key, name))

    def check_shares(self, workload, accesses, **options):
        for way, report, output in self.reports(workload, **options):
            self.assert_shares(way, report, "latency_share", accesses)
            if report["method"] == "timer":
                self.assert_shares(way, report, "share", profiling.printed_shares(output))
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
        """Building the list takes many operations in little time, so its few samples weigh much."""
        for way, report, _ in self.reports("chase", scale=40):
            nodes = report["objects"][0]
            self.assertEqual((nodes["site"][0]["function"], nodes["fields"][0]["name"]), ("new_node", "next"), way)
            self.assertEqual((nodes["fields"][0]["source"], nodes["fields"][0]["source_latency"]), ("DRAM", 240), way)
            self.assertGreater(nodes["fields"][0]["latency_share"], 0.5, way)
            text = " ".join(self.stallmap("report").stdout.split())
            self.assertIn("DRAM, 240 cycles", text, way)
            if report["method"] != "timer":
                self.assertIn("ranked by its share of the latency, not of time", text)
                self.assertNotIn("of the time", text)


@harness.alone
class Sharing(Case):
    def test_sharing(self):
        profiling.need_two_cpus()
        for way, report, _ in self.reports("sharing", "false", scale=25, options=()):
            self.assertTrue(report["sharing"], way)
            line = report["sharing"][0]
            self.assertEqual((line["verdict"], {access["field"] for access in line["accesses"]}), ("false", {"hits", "misses"}), way)
            self.assertEqual(bool(called(report, "stats")["hitm"]), "spe" not in way, way)  # Neoverse V1 does not tell


class Words(Case):
    def test_hits_are_no_cache_problem(self):
        # Each thread's first access misses, and the two can weigh too much beside fewer than 600 hits.
        self.record(MACHINES["spe"], "auto", "tests/workloads/sharing.c", "padded", scale=200)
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
