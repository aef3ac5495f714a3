"""Names and counts hold when a program does one thing very often. bench/bench_scale.py measures the cost."""

import signal

from harness import STALLMAP, compiled, main
from profiling import share
from services import ServiceCase


class Repeats(ServiceCase):
    def test_a_later_site_still_gets_its_name(self):
        for job, count in ("mappings", 50000), ("remaps", 5000), ("dlopens", 1000), ("threads", 300), ("execs", 100):
            with self.subTest(job):
                report = self.profile(compiled("programs/repeats.c"), job, count)
                self.assertGreater(share(report, "new_table") * report["samples"]["total"], 20, self.brief(report))

    def test_lost_mappings_are_not_lost_samples(self):
        recorder = self.spawn(STALLMAP, "record", "--method=timer", "--no-heap", "sh", "-c",
                              f"echo ready; read go; {compiled('programs/repeats.c')} remaps 400000; echo done")
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        report = self.finish(recorder)
        self.assert_notes(report, "missed some mappings")
        self.assertLess(report["samples"]["lost"], 2000 * (report["user_seconds"] + report["system_seconds"]))


if __name__ == "__main__":
    main()
