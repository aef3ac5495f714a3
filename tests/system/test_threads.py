"""The parts of stallmap that start threads. .ci/run repeats this file under ThreadSanitizer."""
# Runs alone.

import json
import os
import shutil
import time
from pathlib import Path

import pmus
from debuginfod import serve
from harness import BUILD, STALLMAP, compiled, main
from profiling import ProfileCase, need_timer, need_two_cpus
from recordings import Recording


class Threads(ProfileCase):
    def test_two_threads_read_a_long_file_as_one_does(self):
        need_two_cpus()
        made = Recording().data("first", 90_000).contended("flags", 10_000).data("second", 20_000, struct="order")
        path = made.save(self.folder / "long.rec")
        report = self.stallmap("report", path, path, "--format", "json").stdout
        alone = self.execute("taskset", "-c", min(os.sched_getaffinity(0)), STALLMAP, "report", path, path, "--format", "json")
        self.assertEqual(report, alone.stdout)
        self.assertEqual([(each["name"], each["samples"]) for each in self.json("report", path)["objects"]],
                         [("first", 90_000), ("second", 20_000), ("flags", 10_000)])

    def test_rings_are_emptied_during_a_download(self):
        need_timer()
        program = shutil.copy(compiled("programs/busy.c"), self.folder)
        url = serve(self, program, lambda: time.sleep(0.3))
        self.stallmap("record", "--method=timer", program, 0.2, "allocate", 20000,
                      env={"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": f"{self.folder}/cache"})
        self.assertEqual(self.found(self.json("report"), "table")["code"][0]["function"], "probe")

    def test_nodes_are_asked_for_during_a_download_that_outlasts_the_program(self):
        need_timer()
        if not os.path.exists("/sys/devices/system/node/node0"):
            self.skipTest("the kernel is built without NUMA")
        cpus = Path("/sys/devices/system/cpu/online").read_text()
        pmus.write(self.folder / "root", {"sys/devices/system/cpu/online": cpus, "sys/devices/system/node/node0/cpulist": cpus,
                                          "sys/devices/system/node/node1/cpulist": ""})
        program = shutil.copy(compiled("programs/busy.c"), self.folder)
        url = serve(self, program, lambda: time.sleep(1.5))
        self.stallmap("record", "--method=timer", "--sysroot", "root", program, 0.3,
                      env={"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": f"{self.folder}/cache"})
        nodes = [row["node"] for row in self.json("report", "--by", "sample")["raw_samples"] if row["object"] == "table"]
        self.assertGreater(sum(node is not None for node in nodes), len(nodes) / 2)

    def test_nested_regions_in_eight_threads(self):
        done = self.execute(BUILD / "test/count-exact", "regions")
        rows = [(row["path"], row["thread"] is None, row["calls"], row["events"][0]["value"])
                for row in json.loads(done.stdout)["regions"]]
        outer, inner = ["outer"], ["outer", '=in"ner\\x1b']
        self.assertEqual(rows, [(outer, True, 8, 280), *[(outer, False, 1, 35)] * 8,
                                (inner, True, 24, 240), *[(inner, False, 3, 30)] * 8])
        self.assertIn('''"'=in""ner\\x1b",1,,24,''', done.stderr)

    def test_latency_between_two_cpus(self):
        need_two_cpus()
        cpus = sorted(os.sched_getaffinity(0))[:2]
        found = self.json("mesh", "--latency", "--cpus", f"{cpus[1]},{cpus[0]}")
        self.assertEqual(found["cpus"], cpus)
        (same, there), (back, _) = found["latency_ns"]
        self.assertEqual((same, there), (None, back))
        self.assertTrue(2 < there < 50000, there)


if __name__ == "__main__":
    main()
