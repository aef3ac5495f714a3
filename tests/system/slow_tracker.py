"""Heap names with other allocators and plugins, the signal method's answers, marks, and a recorder that goes away."""

import collections
import ctypes.util
import math
import signal
import subprocess
import time

from harness import SOURCE, STALLMAP, Case, alone, compiled, main
from profiling import DENSE, SIGNAL, TIMER, ProfileCase, matching, need_two_cpus, printed_shares, share

ALLOCATORS = ["jemalloc", "tcmalloc_minimal", "mimalloc"]


class Names(ProfileCase):
    def test_new_is_named_and_can_throw_under_each_allocator(self):
        for allocator in ["stdc++", *ALLOCATORS]:
            for linked in [False, True]:
                with self.subTest(allocator=allocator, linked=linked):
                    library = ctypes.util.find_library(allocator) or self.skipTest(f"{allocator} is not installed")
                    flags = ["-Wl,--no-as-needed", f"-l:{library}"] if linked else []
                    # mimalloc's new aborts instead of throwing.
                    command = [compiled("awkward/objects.cc", "-O2", "-g", *flags), *["throw"][allocator == "mimalloc":]]
                    env = {} if linked else {"LD_PRELOAD": library}
                    report = self.profile(*command, options=DENSE, env=env, status=3)
                    self.assertEqual(self.output, self.execute(*command, env=env, status=3).stdout)
                    self.assertGreater(share(report, "new_plain"), 0.15)
                    self.assertGreater(share(report, "new_aligned"), 0.15)

    def test_library_in_the_place_of_a_closed_one_has_its_own_names(self):
        plugins = [compiled("awkward/plugin.cc", "-O2", "-g", "-shared", "-fPIC", f"-DNAME={name}")
                   for name in ["first", "other"]]
        for options in DENSE, SIGNAL:
            with self.subTest(options):
                report = self.profile(compiled("awkward/host.c"), *plugins, *plugins, options=options, status=3)
                self.assertGreater(share(report, "new_first"), 0.2)
                self.assertGreater(share(report, "new_other"), 0.2)


class Sources(ProfileCase):
    """Blocks that come and go by other ways than the program's own calls to malloc and free."""

    def host_and_plugin(self, name, *flags):
        source = f"tracker/cases/{name}.c"
        return compiled(source), compiled(source, "-O2", "-g", "-shared", "-fPIC", "-DLIB", *flags)

    def test_plugin_that_looks_in_libc_first(self):
        report = self.profile(*self.host_and_plugin("plugin_blocks"))
        # How much goes to the array of pointers depends on the caches.
        self.assertGreater(share(report, "work"), 0.6 * (1 - share(report, "nodes")), self.brief(report))

    def test_plugin_with_a_libc_of_its_own_gets_a_note(self):
        report = self.profile(*self.host_and_plugin("plugin_blocks"), "dlmopen")
        self.assertLess(share(report, "main"), 0.1, self.brief(report))
        self.assertIn("dlmopen", " ".join(report["notes"]))

    def test_allocators_own_call_gets_a_note(self):
        library = ctypes.util.find_library("mimalloc") or self.skipTest("mimalloc is not installed")
        report = self.profile(compiled("tracker/cases/grown.c", "-O2", "-g", "-DOWN_CALL", f"-l:{library}"))
        self.assertIn("mi_malloc", " ".join(report["notes"]), self.brief(report))

    def test_thread_local_data_of_a_library_loaded_later(self):
        for alignment, options in (8, TIMER), (4096, SIGNAL):
            command = self.host_and_plugin("late_tls", f"-DALIGNMENT={alignment}")
            hottest = self.profile(*command, options=options)["objects"][0]
            self.assertEqual((hottest["kind"], hottest["fields"][0]["name"]), ("tls", "hits"), hottest)
            self.assertIn("cache", hottest["name"])

    def test_block_that_grew_unseen_is_not_unmapped(self):
        report = self.profile(compiled("tracker/cases/grown.c"), options=(*TIMER, "--no-heap"))
        self.assertLess(share(report, "[unmapped]"), 0.03, self.brief(report))

    def test_reloading_a_plugin_uses_up_nothing(self):
        report = self.profile(*self.host_and_plugin("reloading"))
        self.assertEqual(report["objects"][0]["site"][0]["function"], "make_table", self.brief(report))


class Budget(ProfileCase):
    def test_skipped_blocks_are_scaled_to_their_own_sites(self):
        # Only one in 16 of the samples is at a block that was followed.
        report = self.profile(compiled("tracker/cases/many_small.c"), options=(*TIMER, "-F", "10007", "--no-stacks"))
        hot, cold, unread = (sum(code["share"] for each in matching(report, site) for code in each["code"]
                                 if code["function"] == "value_of") for site in ("new_hot", "new_cold", "new_unread"))
        self.assertEqual(unread, 0)
        self.assertAlmostEqual(hot / (hot + cold), 0.75, delta=0.19, msg=self.brief(report))
        self.assertGreater(hot + cold, 0.3, self.brief(report))
        self.assertTrue(self.found(report, "new_hot")["scaled"])
        self.assertFalse(self.found(report, "hot")["scaled"])
        self.assertAlmostEqual(self.found(report, "new_hot")["blocks"] / 2**20, 1, delta=0.1)
        self.assertIn("small blocks followed", " ".join(report["notes"]))
        self.assertRegex(self.stallmap("report").stdout, r"(?s)about \d+%\s+overhead.*~\d+%")

    def read_objects(self, *arguments):
        """The share of second_word's samples at each object, by the first function of its site."""
        report = self.profile(compiled("tracker/cases/two_sizes.c"), *arguments, options=(*TIMER, "-F", "4001", "--no-stacks"))
        shares = collections.Counter()
        for each in report["objects"]:
            name = each["site"][0]["function"] if each["site"] else each["name"]
            shares[name] += sum(code["share"] for code in each["code"] if code["function"] == "second_word")
        self.assertIn("small blocks followed", " ".join(report["notes"]))
        return report, shares

    def test_skipped_blocks_are_told_apart_by_size(self):
        report, shares = self.read_objects()
        self.assertEqual(shares["new_unread"], 0)
        self.assertGreater(shares["new_account"], 20 * shares["[heap]"], shares)
        hottest = self.found(report, "new_account")
        self.assertEqual(hottest["fields"][0]["name"], "balance")
        self.assertGreater(hottest["fields"][0]["share"], 0.9 * shares["new_account"])

    def test_a_heap_that_was_divided_anew_is_not_believed(self):
        _, shares = self.read_objects("anew")
        self.assertLess(shares["new_unread"], 0.03 * (shares["new_account"] + shares["[heap]"]), shares)

    def test_a_scratch_block_does_not_take_the_name_of_those_around_it(self):
        report = self.profile(compiled("tracker/cases/scratch_among_kept.c"), options=(*TIMER, "-F", "4001", "--no-stacks"))
        self.assertIn("small blocks followed", " ".join(report["notes"]))
        names = collections.Counter(row["object"].split(":")[0] for row in self.samples() if row["function"] == "mix" and row["object"])
        self.assertGreater(names["use_scratch"] + names["[heap]"], 10 * names["new_kept"], names)

    def test_unlimited_gives_nothing_up(self):
        report = self.profile(compiled("workloads/churn.c"), scale=5, options=(*TIMER, "--overhead", "unlimited"))
        self.assertIsNone(report["overhead"]["budget"])
        self.assertGreater(report["overhead"]["tracker"], 0.2)
        self.assertNotIn("--overhead", " ".join(report["notes"]))

    def test_timer_rests_for_a_small_budget_and_shares_hold(self):
        report = self.profile(compiled("programs/busy.c"), 2, options=(*TIMER, "--overhead", "0.2"))
        self.assertEqual(report["overhead"]["budget"], 0.002)
        self.assertLess(report["samples"]["total"], 700 * report["user_seconds"])
        self.assertGreater(share(report, "table"), 0.5, self.brief(report))
        self.assertIn("the timer ran", " ".join(report["notes"]))

    def test_bad_budget(self):
        for text in "0", "-1", "nan", "5x", "":
            self.assert_refuses(["record", "--overhead", text, "true"], "--overhead", status=2)


class WithoutPerf(ProfileCase):
    def profile_workload(self, name, *arguments, scale=None):
        report = self.profile(compiled(f"workloads/{name}.c"), *arguments, options=(), scale=scale,
                              launcher=[compiled("awkward/no_perf.c")])
        self.assertEqual(report["method"], "signal")
        return report

    def test_reused_addresses(self):
        report = self.profile_workload("reuse", scale=60)
        for name, printed in printed_shares(self.output).items():
            self.assertAlmostEqual(share(report, name), printed, delta=0.08, msg=name)

    def test_split(self):
        report = self.profile_workload("split")
        # Signals also sample the page faults of its set-up, which it does not time. Unnamed samples in probe count.
        rows = [row for row in self.samples() if row["function"] == "probe"]
        self.assertGreater(len(rows), 100, report["samples"])
        # Each of a table's 100 turns gains or loses a sample at its ends, with a variance of 1/6.
        margin = max(0.08, 5 * math.sqrt(100 / 6) / len(rows))
        for name, printed in printed_shares(self.output).items():
            self.assertAlmostEqual(sum(name in row["object"] for row in rows) / len(rows), printed, delta=margin, msg=name)

    @alone
    def test_false_sharing(self):
        need_two_cpus()
        report = self.profile_workload("sharing", "false")
        self.assertEqual([line["verdict"] for line in report["sharing"]], ["false"])


class Marks(ProfileCase):
    def arena_share(self, *flags):
        program = compiled("awkward/marked.c", "-O2", "-g", f"-I{SOURCE}/include", *flags)
        self.assertEqual(self.execute(program, status=3).stdout, "errno 0\n")
        return share(self.profile(program, status=3), "request pool")

    def test_arena_has_its_name(self):
        self.assertAlmostEqual(self.arena_share("-fno-pic", "-no-pie"), 0.45, delta=0.15)

    def test_only_the_phase_counts(self):
        self.assertGreater(self.arena_share("-DPHASE", "-Wl,--gc-sections"), 0.75)


class AbsentRecorder(Case):
    def interrupt(self, how):
        """Returns the recorder once the program, which reports more than the rings hold, has finished."""
        script = f"echo started; read go; {compiled('workloads/churn.c')}; echo finished"
        recorder = subprocess.Popen(
            ["env", "SCALE=5", STALLMAP, "record", "--overhead", "unlimited", "sh", "-c", f"sleep 0.1; {script}"], cwd=self.folder,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.addCleanup(recorder.communicate)
        self.addCleanup(recorder.kill)
        self.assertEqual(recorder.stdout.readline(), "started\n")
        if how == signal.SIGSTOP:
            recorder.send_signal(how)
        print(file=recorder.stdin, flush=True)
        time.sleep(0.05)
        recorder.send_signal(how)
        self.assertEqual(recorder.stdout.readline(), "finished\n")
        return recorder

    def test_killed(self):
        self.interrupt(signal.SIGKILL)

    def test_stopped(self):
        recorder = self.interrupt(signal.SIGSTOP)
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual(recorder.wait(), 0)
        self.assertIn("fell behind", self.stallmap("report").stdout)


if __name__ == "__main__":
    main()
