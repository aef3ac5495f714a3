"""What the recorder finds out about each sample: its weight, its calls, and what the thread was busy with."""

import os
import unittest

from harness import compiled, main
from profiling import METHODS, SIGNAL, TIMER, ProfileCase, share


def doings():
    return compiled("programs/doings.c", "-O2", "-g", "-fomit-frame-pointer")


class Weights(ProfileCase):
    def shortfalls(self, report):
        return [note for note in report["notes"] if note.startswith("The samples stand for")]

    def test_short_threads_get_their_share(self):
        report = self.profile(doings(), "short-threads")
        threads, rest = share(report, "in_threads"), share(report, "in_main")
        self.assertAlmostEqual(threads / (threads + rest), float(self.output), delta=0.1, msg=self.brief(report))

    def test_a_rate_that_misses_them_gets_the_cause_and_a_remedy(self):
        for options, remedy in (SIGNAL, "use --method timer"), ((*TIMER, "-F", "100"), "raise --frequency"):
            with self.subTest(options):
                notes = self.shortfalls(self.profile(doings(), "short-threads", options=options))
                self.assertEqual(len(notes), 1)
                self.assertRegex(notes[0], f"threads .*: {remedy}")

    def test_a_few_quick_faults_do_not_stand_for_many(self):
        report = self.profile(doings(), "descend", 3, 16)
        self.assertTrue(64 < report["page_faults"] < 1000, report["page_faults"])  # the table alone has 64 pages


class Stacks(ProfileCase):
    def hottest_stack(self, *arguments, options):
        self.profile(doings(), "descend", *arguments, options=options)
        lines = self.stallmap("report", "--format", "folded").stdout.splitlines()
        return max(lines, key=lambda line: int(line.split()[-1])).rsplit(" ", 1)[0].split(";")

    def test_a_deep_stack_is_whole(self):
        for options in METHODS:
            with self.subTest(options):
                stack = self.hottest_stack(34, 160, options=options)
                self.assertEqual(stack[stack.index("main"):][:36], ["main", *["descend"] * 34, "walk"])
                self.assertNotIn("cut", stack[0])

    def test_a_stack_beyond_the_copy_is_marked_as_cut(self):
        for options in METHODS:
            with self.subTest(options):
                stack = self.hottest_stack(40, 1000, options=options)
                self.assertIn("cut", stack[0])
                self.assertGreaterEqual(stack.count("descend"), 8)
                self.assertNotIn("main", stack)

    def test_they_can_be_turned_off(self):
        self.assertNotIn("descend", self.hottest_stack(5, 16, options=(*TIMER, "--no-stacks")))


class Activities(ProfileCase):
    def test_a_pause_loop_is_spinning(self):
        for options in METHODS:
            with self.subTest(options):
                self.assertGreater(self.profile(doings(), "spin", options=options)["time"]["spinning"], 0.7)

    def test_the_allocator_and_the_tracker_are_told_apart(self):
        untracked = self.profile(doings(), "allocate", options=(*TIMER, "--no-heap"))["time"]
        self.assertGreater(untracked["allocator"], 0.5)
        self.assertLess(untracked["profiler"], 0.03)
        report = self.profile(doings(), "allocate")
        self.assertGreater(report["time"]["profiler"], 0)
        self.assertEqual([each["name"] for each in report["objects"] if "stallmap" in each["name"]], [])

    def test_reading_a_file_is_charged_to_the_buffer(self):
        for options in METHODS:
            with self.subTest(options):
                if "timer" in options and os.geteuid():
                    raise unittest.SkipTest("kernel samples need root")
                report = self.profile(doings(), "read", options=options)
                self.assertGreater(self.found(report, "new_buffer")["kernel_seconds"], 0.25)


if __name__ == "__main__":
    main()
