"""Kernel time, page faults and call stacks of running programs, against answers that are known otherwise."""

import collections
import os
import re
import shutil
import time
from pathlib import Path

import harness
from harness import STALLMAP, compiled
from profiling import SIGNAL, ProfileCase, matching, need_timer, standard_error
from services import ORDINARY_USER, ServiceCase

CLOCK_MONOTONIC_COARSE = 6


def folded(text):
    return [(line.rpartition(" ")[0].split(";"), int(line.rpartition(" ")[2])) for line in text.splitlines()]


class PageFaults(ServiceCase):
    def check_refault(self, report):
        self.assertAlmostEqual(sum(report["time"].values()), 1)
        seconds = report["user_seconds"] + report["system_seconds"]
        kernel = report["system_seconds"] / seconds
        # The kernel's own figure comes from samples too, one at each tick of the coarse clock.
        margin = 0.05 + 4 * standard_error(kernel, seconds / time.clock_getres(CLOCK_MONOTONIC_COARSE))
        ours = report["time"]["page_faults"] + report["time"]["kernel"]
        self.assertGreater(ours, kernel - margin)
        # A signal also counts the retry of the access as the fault's, which to the kernel is user time.
        self.assertLess(ours, kernel + margin + 0.15 * (report["method"] == "signal"))
        self.assertGreater(report["time"]["page_faults"], report["time"]["kernel"])
        self.assertEqual(report["advice"][0]["kind"], "page-faults")
        self.assertIn("new_scratch", report["advice"][0]["object"])

    def test_by_timer_as_this_user_and_as_an_ordinary_one(self):
        self.become_ordinary_user()
        shutil.copy(compiled("workloads/refault.c"), self.folder)
        for name, launcher in ("own.rec", []), ("ordinary.rec", ORDINARY_USER):
            with self.subTest(name):
                self.execute(*launcher, self.tool, "record", "--method", "timer", "-o", name, "./refault", env={"SCALE": "50"})
                report = self.json("report", name)
                self.check_refault(report)
                self.assertGreater(sum(each["page_faults"] for each in matching(report, "new_scratch")), 0.85 * report["page_faults"])
                self.assertEqual(report["time_estimated"], report["samples"]["kernel"] is None)

    def test_by_signal_and_the_setting_that_is_advised(self):
        report = self.profile(compiled("workloads/refault.c"), options=SIGNAL)
        self.check_refault(report)
        setting = re.search(r"GLIBC_TUNABLES=\S+", report["advice"][0]["remedy"])[0]
        after = self.profile(compiled("workloads/refault.c"), options=SIGNAL, launcher=["env", setting])
        self.assertLess(after["page_faults"], report["page_faults"] / 50)
        self.assertNotIn("page-faults", [advice["kind"] for advice in after["advice"]])


class Stacks(ProfileCase):
    def often_share(self, path):
        weights = collections.Counter()
        for frames, weight in folded(self.stallmap("report", path, "--format", "folded").stdout):
            if "helper" in frames:
                weights[tuple(frames[frames.index("main"):frames.index("helper")])] += weight
        self.assertEqual(set(weights), {("main", "often"), ("main", "seldom")})
        return weights["main", "often"] / sum(weights.values())

    def test_a_helper_is_split_between_its_callers(self):
        self.profile(compiled("programs/callers.c"))
        self.assertAlmostEqual(self.often_share("stallmap.rec"), float(self.output), delta=0.03)

    def perf(self, *arguments, **more):
        harness.need("perf")
        need_timer()
        return self.execute("perf", "record", "--no-bpf-event", "-N", "-F", "500", "-o", "perf.data", *arguments, **more)

    def test_perfs_copies_of_the_stack(self):
        truth = self.perf("-e", "cpu-clock:u", "--call-graph", "dwarf,1024", compiled("programs/callers.c")).stdout
        self.assertAlmostEqual(self.often_share("perf.data"), float(truth), delta=0.04)

    def test_perfs_call_chains_and_kernel_symbols(self):
        if os.geteuid() or not int(Path("/proc/kallsyms").read_text().splitlines()[-1].split()[0], 16):
            self.skipTest("the kernel hides its addresses from this user")
        self.perf("-e", "cpu-clock", "-g", compiled("workloads/refault.c", "-O2", "-g", "-fno-omit-frame-pointer"), env={"SCALE": "20"})
        theirs = self.execute("perf", "script", "-F", "ip,sym").stdout.strip().split("\n\n")
        stacks = folded(self.stallmap("report", "perf.data", "--format", "folded").stdout)
        for function in "step", "handle_mm_fault":
            ours = sum(weight for frames, weight in stacks if function in frames) / sum(weight for _, weight in stacks)
            self.assertAlmostEqual(ours, sum(f" {function}\n" in chain + "\n" for chain in theirs) / len(theirs), delta=0.02)


class Verdicts(ProfileCase):
    def test_compute_gets_a_verdict_and_no_advice(self):
        report = self.profile(compiled("workloads/compute.c"))
        self.assertEqual((report["memory_bound"], report["advice"], report["functions"][0]["function"]), (False, [], "mix"))

    def test_threads_confined_to_one_cpu(self):
        harness.need("taskset")
        report = self.profile("taskset", "-c", min(os.sched_getaffinity(0)), compiled("workloads/sharing.c"), "false")
        self.assertEqual(report["sharing"], [])
        self.assertIn("one CPU", report["notes"][0])

    def test_a_recording_carries_the_bandwidth_that_doctor_kept(self):
        cache = ["env", f"XDG_CACHE_HOME={self.folder}/cache"]
        self.assertIsNone(self.profile("true", options=[], launcher=cache)["memory_bandwidth"])
        said = re.search(r"one thread (\d+) MB/s", self.execute(*cache, STALLMAP, "doctor").stdout)
        kept = self.profile("true", options=[], launcher=cache)["memory_bandwidth"]
        self.assertEqual(kept["one_thread"] // 10**6, int(said[1]))
        self.assertTrue(10**8 < kept["one_thread"] <= kept["all_threads"], kept)


if __name__ == "__main__":
    harness.main()
