"""`try`, on subjects that check each remedy from inside and sleep without it: see tests/remedies/subject.h."""

import ctypes.util
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import harness


def huge_pages_on_request():
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    return setting.exists() and "[madvise]" in setting.read_text()


class Case(harness.Case):
    def setUp(self):
        super().setUp()
        self.subject = harness.compiled("remedies/subject.c")

    def trial(self, requests, *command, **more):
        options = [word for request in requests.split() for word in ("--only", request)]
        return json.loads(self.stallmap("try", *options, "--format", "json", "--", *command, **more).stdout)

    def only(self, *arguments, **more):
        [experiment] = self.trial(*arguments, **more)["experiments"]
        return experiment

    def assert_faster(self, experiment):
        self.assertEqual(experiment["verdict"], "faster", experiment)
        low, high = experiment["interval"]
        self.assertTrue(0 < low <= experiment["ratio"] <= high < 1 and experiment["runs"] >= 3, experiment)


class Remedies(Case):
    def test_moved_blocks_keep_the_allocators_contract(self):
        for kind in "keep", "separate", "pool":
            with self.subTest(kind):
                experiment = self.only(f"{kind}:obtain", self.subject, kind, "contract")
                self.assert_faster(experiment)
                self.assertEqual(experiment["kind"], kind)
                self.assertRegex(experiment["remedy"], r"subject\.c:\d+")

    def test_a_mapping_is_kept(self):
        experiment = self.only("keep:map_table", self.subject, "mapping")
        self.assert_faster(experiment)
        self.assertEqual(experiment["effect"], "2 of 4 blocks reused")

    def test_new_and_delete(self):
        for allocator in "", "jemalloc":
            with self.subTest(allocator):
                library = allocator and (ctypes.util.find_library(allocator) or self.skipTest(f"{allocator} is not installed"))
                linked = ["-Wl,--no-as-needed", f"-l:{library}"] if library else []
                self.assert_faster(self.only("pool:*is_pooled*", harness.compiled("remedies/operators.cc", "-O2", "-g", "-std=c++17", *linked)))

    def test_a_c_program_loads_a_plugin_with_its_own_cxx_runtime(self):
        plugins = [harness.compiled("awkward/plugin.cc", "-O2", "-g", "-shared", "-fPIC", f"-DNAME={name}") for name in ("first", "other")]
        self.execute(harness.compiled("awkward/host.c"), *plugins, status=3, env={"LD_PRELOAD": str(harness.BUILD / "libstallmap-remedies.so")})

    def test_huge_pages_for_a_block_a_mapping_and_a_global(self):
        experiment = self.only("huge-pages:*[en]", self.subject, "huge-pages")
        if not huge_pages_on_request():
            self.assertEqual(experiment["verdict"], "not applied")
            self.skipTest("transparent huge pages are not set to madvise")
        self.assert_faster(experiment)
        self.assertRegex(experiment["effect"], r"^\d.* MiB in huge pages")

    def test_another_allocator(self):
        if not ctypes.util.find_library("jemalloc"):
            self.skipTest("jemalloc is not installed")
        experiment = self.only("allocator:jemalloc", self.subject, "allocator")
        self.assert_faster(experiment)
        self.assertRegex(experiment["setting"], "^LD_PRELOAD=/.*libjemalloc")

    def test_the_winners_are_tried_together(self):
        report = self.trial("keep:obtain separate:other_site", self.subject, "two")
        for each in *report["experiments"], report["together"]:
            self.assert_faster(each)
        self.assertLess(report["together"]["ratio"], min(each["ratio"] for each in report["experiments"]))
        keys, manual = set(), (harness.SOURCE / "docs/json.md").read_text()
        json.loads(json.dumps(report), object_hook=keys.update)
        self.assertEqual([key for key in keys if f"`{key}`" not in manual], [])

    def test_what_cannot_be_applied_says_why(self):
        report = self.trial("keep:obtain pool:absent huge-pages:obtain allocator:none", self.subject, "separate")
        self.assertEqual({(each["verdict"], each["ratio"], each["interval"]) for each in report["experiments"]}, {("not applied", None, None)})
        for each, words in zip(report["experiments"], ["asked for again", "no sampled object", "2 MiB", "not installed"], strict=True):
            self.assertIn(words, each["reason"])

    def test_recording_loads_none_of_it(self):
        self.assertNotIn("remedies", self.stallmap("record", "--", "cat", "/proc/self/maps").stdout)


class Safety(Case):
    def test_another_ending_or_answer_is_never_a_gain(self):
        for how, words in ("status", "status 4, not status 0"), ("crash", "signal 9"), ("answer", "line 3 of its stdout"):
            with self.subTest(how):
                experiment = self.only("pool:obtain", self.subject, "pool", how)
                self.assertEqual((experiment["verdict"], experiment["ratio"]), ("behaved differently", None))
                self.assertIn(words, experiment["reason"])

    def test_a_program_may_print_its_own_time(self):
        done = self.stallmap("try", "--only", "pool:obtain", "--", self.subject, "pool", "timing")
        self.assertIn("will be run many times", done.stderr)
        self.assertRegex(done.stdout, r"blocks side by side +\S+ +0\.\d\d× \(0\.\d\d to 0\.\d\d\) .* faster\n")
        self.assertNotIn("answer", done.stdout + done.stderr)

    def test_peak_memory(self):
        experiment = self.only("pool:obtain", self.subject, "pool", "memory")
        self.assertAlmostEqual(experiment["peak_change_bytes"], 32 << 20, delta=6 << 20)

    def test_a_file_is_replayed_from_where_it_stood(self):
        (self.folder / "input").write_text("first\nsecond\n")
        with open(self.folder / "input", "rb", buffering=0) as file:
            file.seek(6)
            self.assert_faster(self.only("pool:obtain", self.subject, "pool", "input", stdin=file))

    def test_a_pipe_and_a_terminal_cannot_be_replayed(self):
        for (ours, theirs), name in (os.pipe()[::-1], "pipe"), (os.openpty(), "terminal"):
            self.addCleanup(os.close, ours)
            self.addCleanup(os.close, theirs)
            self.assertIn(f"stdin is a {name}, which cannot be replayed", self.stallmap("try", "cat", stdin=theirs).stderr)
            if name == "pipe":
                os.write(ours, b"data\n")
                self.assert_refuses(["try", "touch", "ran"], "save the input to a file", status=125, stdin=theirs)
                self.assertFalse((self.folder / "ran").exists())

    def test_a_command_that_cannot_be_repeated(self):
        done = self.stallmap("try", "--only", "allocator", "mkdir", "once", status=None, env={"LC_ALL": "C"})
        if "is installed" in done.stdout:
            self.skipTest("no other allocator is installed")
        self.assertEqual(done.returncode, 125)
        self.assertRegex(done.stderr, "must be repeatable.*File exists")

    def test_one_failure_among_the_controls_loses_nothing(self):
        # The subject prints "time 1" where it had no remedy: in the profiled run, and in each control.
        script = f"{self.subject} pool timing | grep -q 'time 1' || exit 0; echo >>controls; [ $(wc -l <controls) != 4 ]"
        report = self.trial("pool:obtain", "sh", "-c", script)
        self.assert_faster(report["experiments"][0])
        self.assertRegex(" ".join(report["notes"]), r"with status 1 in run [67], which had no remedy. That run is left out")

    def test_the_budget_ends_a_run_and_all_that_it_started(self):
        script = "sleep 60 & echo $! >child; wait"
        report = json.loads(self.stallmap("try", "--budget", "1", "--format", "json", "--only", "allocator", "sh", "-c", script, timeout=30).stdout)
        self.assertEqual((report["stopped"], report["runs"]), ("budget", 1))
        self.assertLessEqual({each["verdict"] for each in report["experiments"]}, {"unclear", "not applied"})
        state = Path(f"/proc/{(self.folder / 'child').read_text().strip()}/cmdline")
        deadline = time.monotonic() + 10
        while subprocess.run(["cat", state], capture_output=True).stdout:
            self.assertLess(time.monotonic(), deadline)

    def test_ctrl_c_prints_what_is_known(self):
        script = f"echo >>runs; [ $(wc -l <runs) != 4 ] || {{ kill -INT $PPID; sleep 60; }}; exec {self.subject} pool"
        [experiment] = self.trial("pool:obtain", "sh", "-c", script, status=-signal.SIGINT, timeout=30,
                                  preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))["experiments"]
        self.assertEqual([experiment[key] for key in ("verdict", "runs", "interval", "reason")], ["unclear", 1, None, "it was interrupted"])
        self.assertGreater(experiment["ratio"], 0)

    def test_statuses_and_refusals(self):
        self.assertIn("ends with status 3. It said: no luck", self.stallmap("try", "sh", "-c", "echo no luck >&2; exit 3", status=3).stdout)
        for command, status in (["absent"], 127), (["/dev/null"], 126), (["sh", "-c", "kill -9 $$"], 125):
            self.stallmap("try", *command, status=status)
        self.assert_refuses(["try", "-o", "absent/out", "true"], "cannot write", status=125)
        for arguments, word in [([], "name a command"), (["--only", "pad", "true"], "huge-pages"), (["--only", "pool:", "true"], "object"),
                                (["--budget", "0", "true"], "--budget"), (["--format", "csv", "true"], "json")]:
            self.assert_refuses(["try", *arguments], word, status=2)


if __name__ == "__main__":
    harness.main()
