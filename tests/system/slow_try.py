"""`try` finds each workload's remedy by itself, and `run` points to it."""
# Runs alone.

import json

import harness
from profiling import need_timer, need_two_cpus


class Workloads(harness.Case):
    def experiments(self, name, scale, *launcher):
        program = harness.compiled(f"workloads/{name}.c")
        done = self.execute(*launcher, harness.STALLMAP, "try", "--format", "json", program, env={"SCALE": str(scale)})
        return json.loads(done.stdout)["experiments"]

    def assert_found(self, experiments, kind, site):
        # Another allocator can gain as much: one that sorts blocks by size is a pool too.
        first = next(each for each in experiments if each["kind"] != "allocator")
        self.assertEqual((first["kind"], first["verdict"]), (kind, "faster"), experiments)
        self.assertIn(site, first["object"])

    def test_refault(self):
        need_timer()
        self.assert_found(self.experiments("refault", 10), "keep", "new_scratch")

    def test_refault_where_perf_events_are_refused(self):
        self.assert_found(self.experiments("refault", 15, harness.compiled("awkward/no_perf.c")), "keep", "new_scratch")

    def test_diluted(self):
        need_timer()
        self.assert_found(self.experiments("diluted", 32), "pool", "new_node")

    def test_crowded(self):
        need_timer()
        need_two_cpus()
        self.assert_found(self.experiments("crowded", 50), "separate", "new_tally")

    def test_compute_gets_no_experiment(self):
        self.assertEqual(self.experiments("compute", 30), [])

    def test_the_summary_points_to_try_only_if_an_experiment_applies(self):
        need_timer()
        for name, points in ("refault", True), ("compute", False):
            summary = self.stallmap("run", harness.compiled(f"workloads/{name}.c"), env={"SCALE": "20"}).stderr
            self.assertEqual("stallmap try -- " in " ".join(summary.split()), points, summary)


if __name__ == "__main__":
    harness.main()
