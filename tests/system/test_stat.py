"""`stallmap stat` on the live kernel, against programs whose counts are known."""

import csv
import io
import json
import os
import resource
import shutil
import signal
import subprocess

import harness
import pmus
from profiling import need_perf_events, need_restricted_user

SLACK = 12  # page faults that a thread takes in starting and ending


class StatCase(harness.Case):
    def stat(self, *arguments, **options):
        self.stallmap("stat", "--format", "json", "-o", "out.json", *arguments, **options)
        return json.loads((self.folder / "out.json").read_text())

    def assert_touched(self, value, pages):
        self.assertTrue(pages <= value <= pages + SLACK, (value, pages))


class Commands(StatCase):
    def test_faults_follow_the_pages_touched(self):
        pages = harness.compiled("count/pages.c")
        few, many = (self.stat("-e", "page-faults", "--", pages, n)["events"][0] for n in (1, 5001))
        self.assertEqual((many["name"], many["unit"], many["status"]), ("page-faults", "", "counted"))
        self.assertAlmostEqual(many["value"] - few["value"], 5000, delta=SLACK)
        alone = self.stat("--no-inherit", "-e", "page-faults", "--", pages, 5001)["events"][0]
        self.assertLess(alone["value"], 500)

    def test_watchpoint_hits_are_exact(self):
        harness.need("nm")
        program = harness.compiled("count/writes.c", "-O2", "-no-pie")
        address = next(line.split()[0] for line in self.execute("nm", program).stdout.splitlines() if "watched" in line)
        result = self.stat("-e", f"mem:0x{address}/8:w:u", "-r", 3, "--", program, 1234)
        self.assertEqual((result["events"][0]["value"], result["events"][0]["deviation"], result["runs"]), (1234, 0, 3))

    def test_each_thread_of_a_command(self):
        rows = self.stat("--per", "thread", "-e", "page-faults,task-clock", "--", harness.compiled("count/pages.c"),
                         100, 2000, 700)["events"]
        faults = {row["thread_name"]: row["value"] for row in rows if row["name"] == "page-faults"}
        for pages in 100, 2000, 700:
            self.assert_touched(faults.pop(f"toucher {pages}"), pages)
        self.assertEqual(list(faults), ["pages"])
        self.assertLess(faults["pages"], 300)
        self.assertEqual({row["note"] for row in rows}, {None})

    def test_each_cpu_socket_and_node(self):
        harness.need("taskset")
        cpu = max(os.sched_getaffinity(0))
        command = ["-e", "page-faults", "--", "taskset", "-c", cpu, harness.compiled("count/pages.c"), 3000]
        rows = self.stat("--per", "cpu", *command)["events"]
        self.assertEqual([row["cpu"] for row in rows if row["value"] >= 3000], [cpu])
        for place in "socket", "node":
            rows = self.stat("--per", place, *command)["events"]
            self.assertTrue(all(row[place] >= 0 for row in rows))
            self.assertAlmostEqual(sum(row["value"] for row in rows), 3250, delta=250)

    def test_what_cannot_be_counted_is_marked(self):
        result = self.stat("--", "true")
        by_name = {row["name"]: row for row in result["events"] + result["metrics"]}
        self.assertGreater(by_name["task-clock"]["value"], 0)
        for row in by_name.values():
            self.assertEqual(row["value"] is None, row["status"] in ("not counted", "not supported"), row)
            self.assertTrue(row["value"] is not None or row["note"], row)

    def test_the_command_keeps_its_streams_and_status(self):
        done = self.stallmap("stat", "-e", "faults", "sh", "-c", "cat; exit 7", input="words", status=7)
        self.assertEqual(done.stdout, "words")
        self.assertRegex(done.stderr, r"\d+  faults")
        self.stallmap("stat", "-e", "faults", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        self.assert_refuses(["stat", "./absent"], "absent", status=127)
        self.assert_refuses(["stat", "/"], "Permission denied", status=126)

    def test_every_repeat_starts_as_the_first(self):
        def restrict():
            resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))
            signal.signal(signal.SIGHUP, signal.SIG_IGN)

        show = ["grep", "-hE", "^SigIgn|^Max open", "/proc/self/status", "/proc/self/limits"]
        self.assertEqual(self.stallmap("stat", "-r", 3, "-e", "faults", *show, preexec_fn=restrict).stdout,
                         3 * self.execute(*show, preexec_fn=restrict).stdout)

    def test_csv_keeps_names_as_text(self):
        odd = self.folder / '=a,"b\x1b'
        shutil.copy("/bin/true", odd)
        done = self.stallmap("stat", "--per", "thread", "--format", "csv", "-e", "task-clock", odd)
        row, = csv.DictReader(io.StringIO(done.stderr))
        self.assertEqual((row["name"], row["unit"], row["thread_name"]), ("task-clock", "ns", "'=a,\"b\\x1b"))
        self.assertGreater(int(row["value"]), 0)

    def test_a_failed_start_leaves_the_old_output(self):
        (self.folder / "out").write_text("earlier")
        self.stallmap("stat", "-e", "page-faults", "-o", "out", "--", "./absent", status=127)
        self.assertEqual((self.folder / "out").read_text(), "earlier")

    def test_mistakes_are_named(self):
        for arguments, word, status in [
                ([], "give a command", 2), (["-a", "-p", 1], "one of", 2), (["-r", 2, "-a"], "--repeat", 2),
                (["--per", "rack", "true"], "socket", 2), (["--interval", 0, "true"], "at least", 2),
                (["-e", "page-fautls", "touch", "ran"], "page-faults", 125), (["-p", "2147483646"], "no process", 1),
                (["-p", "1,x"], "list of ids", 1), (["-C", "99999"], "not online", 1),
                (["-o", "absent/out", "touch", "ran"], "absent/out", 125), (["-o", "/dev/full", "true"], "space", 125)]:
            with self.subTest(arguments):
                self.assert_refuses(["stat", *arguments], word, status=status)
        self.assertFalse((self.folder / "ran").exists())

    def test_running_out_of_descriptors_is_explained(self):
        self.assert_refuses(["stat", "-e", ",".join(["faults"] * 80), "true"], "EMFILE", "ulimit -n", status=125,
                            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))


class Running(StatCase):
    def test_intervals_of_each_thread_until_the_process_ends(self):
        with subprocess.Popen([harness.compiled("count/pages.c"), "wait", "300", "4000"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as subject:
            subject.stdout.readline()
            with subprocess.Popen([harness.STALLMAP, "stat", "-p", str(subject.pid), "--per", "thread", "-e", "faults",
                                   "--interval", "0.02", "--format", "json"], stdout=subprocess.PIPE) as stat:
                lines = [stat.stdout.readline()]
                subject.stdin.close()
                lines += stat.stdout.readlines()
        self.assertEqual(stat.returncode, 0)
        intervals = [json.loads(line) for line in lines]
        self.assertAlmostEqual(sum(interval["seconds"] for interval in intervals), intervals[-1]["time"], places=5)
        for pages in 300, 4000:
            self.assert_touched(sum(row["value"] for interval in intervals for row in interval["events"]
                                    if row["thread_name"] == f"toucher {pages}"), pages)

    def test_whole_cpus(self):
        need_perf_events(whole_cpu=True)
        result = self.json("stat", "-C", 0, "-e", "cpu-clock", "--duration", 0.2)
        self.assertAlmostEqual(result["events"][0]["value"] / 1e9 / result["seconds"], 1, delta=0.5)

    def test_an_ordinary_user(self):
        need_restricted_user()
        self.folder.chmod(0o777)
        user = {"user": 65534, "executable": shutil.copy(harness.STALLMAP, self.folder)}
        faults, switches = self.stat("-e", "page-faults,context-switches", "/bin/true", **user)["events"]
        self.assertEqual((faults["status"], faults["user_only"]), ("counted", True))
        self.assertEqual((switches["status"], switches["value"]), ("not counted", None))
        self.assertIn("perf_event_paranoid=1", switches["note"])
        self.assert_refuses(["stat", "-a"], "EACCES", "perf_event_paranoid=0", **user)
        self.assert_refuses(["stat", "-e", "faults", "-p", os.getpid()], "EACCES", "ptrace", **user)


class Saved(harness.Case):
    def test_uncore_events_go_to_their_cpus(self):
        pmus.set_cpu(self.folder, "GenuineIntel-6-55-4")
        pmus.write(self.folder, {"sys/devices/system/cpu/online": "0-3"})
        pmus.add_pmu(self.folder, "cpu", 4, pmus.INTEL_CORE)
        for box in 0, 1:
            pmus.add_pmu(self.folder, f"uncore_imc_{box}", 20 + box, pmus.BOX, {"reads": "event=4,umask=3"}, cpumask="0,2")
        plan = self.json("stat", "--sysroot", ".", "--dry-run", "-e", "{r1d1,r2d1},uncore_imc/reads/")
        self.assertEqual([(row["type"], row["config"], row["thread"], row["cpu"], row["group"]) for row in plan],
                         [(4, "0x1d1", "command", None, 1), (4, "0x2d1", "command", None, 1), (20, "0x304", None, 0, 2),
                          (20, "0x304", None, 2, 3), (21, "0x304", None, 0, 4), (21, "0x304", None, 2, 5)])


if __name__ == "__main__":
    harness.main()
