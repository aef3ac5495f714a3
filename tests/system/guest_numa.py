"""Remote data from start to end in a single-stepped guest, as root and as a user who may not sample."""
# Runs alone.

import harness
import numa_guest


class Guest(numa_guest.Case):
    def test_run_and_top(self):
        # Single-stepped on a slow host, copying a stack takes longer than the usual period.
        self.boot(["--step"], """
            SCALE=100 stallmap run --frequency 199 -- remote 2>&1 | keep summary
            keep run.rec <stallmap.rec
            SCALE=100000 remote &
            filled
            stallmap top --batch --format json --count 4 | keep top
            su user -c 'stallmap top --batch --count 1 --interval 0.1 --format json' | keep refused
            """, "workloads/remote.c")
        self.check_tables("run.rec")
        self.assertIn("100% remote, mostly node 0 reading node 1", (self.folder / "summary").read_text())
        samples = [row["samples"] for row in self.rows_of_remote("top") if "samples" in row]
        print(samples)
        self.assertGreater(sum(each["remote"] for each in samples), sum(each["with_node"] for each in samples) / 2)
        refused, = self.documents("refused")
        print(refused["notes"])
        self.assertIn("perf_event_paranoid is 3", " ".join(refused["notes"]))

    def test_a_run_that_ends_before_its_debug_information_is_read(self):
        # At the usual rate, the single-stepped guest loses nine samples in ten.
        self.boot([], """
            echo guest-run:step on; sleep 0.3; SCALE=1 stallmap record --frequency 199 -- remote 2>/dev/null; echo guest-run:step off
            keep run.rec <stallmap.rec
            """, "workloads/remote.c")
        report = self.json("report", "run.rec")
        self.assertEqual([self.allocated_by(report, f"new_{which}_table")["remote_share"] for which in ("remote", "local")],
                         [1, 0], report["notes"])

    def test_a_table_that_one_thread_filled_and_two_read(self):
        self.boot([], """
            echo 0 >/proc/sys/kernel/numa_balancing
            stallmap record --frequency 101 -- serial_start 2>/dev/null &
            sleep 5; echo guest-run:step on; sleep 10; echo guest-run:step off; sleep 2
            kill $(pidof serial_start); wait
            keep serial.rec <stallmap.rec
            """, "top/serial_start.c")
        report = self.json("report", "serial.rec")
        table = self.allocated_by(report, "new_table")
        self.assertAlmostEqual(table["remote_share"], 0.5, delta=0.24)
        self.assertEqual(table["first_touch"]["function"], "fill_table")
        remedy, = (each["remedy"] for each in report["advice"] if each["kind"] == "remote")
        self.assertRegex(remedy, "placed it all on node 0 in fill_table: initialise it in parallel, or interleave it")


if __name__ == "__main__":
    harness.main()
