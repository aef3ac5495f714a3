"""run, record and report as commands: exit statuses, files, formats and bad input."""

import csv
import io
import json
import os
import pty
import random
import shutil
import signal
import subprocess

from harness import STALLMAP, compiled, main
from profiling import ProfileCase, need_timer
from services import wait_until

VIEWS = ["object", "field", "sharing", "code", "thread", "line", "node", "level", "latency", "tlb", "fetch", "rank",
         "sample"]


def busy(*arguments):
    return [compiled("programs/busy.c"), *map(str, arguments)]


class Commands(ProfileCase):
    def test_the_command_keeps_its_streams_and_status(self):
        done = self.stallmap("run", "--", "sh", "-c", "cat; exit 7", input="kept\n", status=7)
        self.assertEqual(done.stdout, "kept\n")
        self.assertRegex(done.stderr, r"^stallmap: [\d.]+ s")
        self.assertNotIn("\r", done.stderr)
        self.assertEqual((self.folder / "stallmap.rec").stat().st_mode & 0o777, 0o600)

    def test_the_command_gets_no_descriptor_of_ours(self):
        listing = ["ls", "/proc/self/fd"]
        self.assertEqual(self.stallmap("record", "--", *listing).stdout, self.execute(*listing).stdout)

    def test_a_crash_is_passed_on_and_can_be_reported(self):
        self.stallmap("run", "--", *busy(0.2, "crash"), status=-signal.SIGSEGV)
        self.assertEqual(self.json("report")["objects"][0]["name"], "table")

    def test_a_run_that_cannot_start_keeps_the_old_recording(self):
        self.stallmap("record", "true")
        before = (self.folder / "stallmap.rec").read_bytes()
        (self.folder / "plain").write_text("")
        self.assert_refuses(["run", "--", "./absent"], "./absent", "No such file", status=127)
        self.assert_refuses(["run", "--", "./plain"], "Permission denied", status=126)
        self.assertEqual((self.folder / "stallmap.rec").read_bytes(), before)
        self.assert_refuses(["record", "-o", "new.rec", "--", "./absent"], status=127)
        self.assertFalse((self.folder / "new.rec").exists())

    def test_wrong_usage(self):
        self.assert_refuses(["run"], "name a command", status=2)
        self.assert_refuses(["record", "-p", "1", "true"], "-p", status=2)
        self.assert_refuses(["run", "--method", "magic", "true"], "timer", status=2)
        self.assert_refuses(["report", "--by", "colour"], "sharing", status=2)
        self.assert_refuses(["record", "--duration", "soon", "true"], "seconds", status=2)

    def test_an_output_that_cannot_be_written_stops_the_run(self):
        for path, cause in ("no/such/folder", "No such file"), ("/dev/full", "No space"), (".", "Is a directory"):
            self.assert_refuses(["run", "-o", path, "touch", "ran"], path, cause, status=125)
        self.assertFalse((self.folder / "ran").exists())

    def test_a_disk_that_fills_lets_the_program_finish(self):
        done = self.execute("prlimit", "--fsize=400", STALLMAP, "record", "--no-heap", "--", *busy(1.2), status=125)
        self.assertEqual(done.stdout, "finished\n")
        self.assertRegex(done.stderr, r"^stallmap: cannot write the recording .*File too large\n$")

    def start(self, *command):
        child = subprocess.Popen([STALLMAP, *command], cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                 stderr=subprocess.PIPE, text=True, start_new_session=True)
        self.addCleanup(lambda: (subprocess.run(["kill", "-9", "--", f"-{child.pid}"], capture_output=True),
                                 child.stdin.closed or child.communicate()))
        wait_until(lambda: self.samples_so_far() >= 20)
        return child

    def samples_so_far(self):
        done = self.stallmap("report", "--format", "json", status=None)
        return 0 if done.returncode else json.loads(done.stdout)["samples"]["total"]

    def test_interrupts_reach_the_program_and_leave_a_report(self):
        for send, number in (os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM):
            child = self.start("run", "--", *busy(100))
            send(child.pid, number)
            self.assertIn("table", child.communicate()[1])
            self.assertEqual(child.returncode, -number)
            (self.folder / "stallmap.rec").unlink()

    def test_a_killed_recorder_leaves_a_file_and_a_running_program(self):
        child = self.start("record", "--", "sh", "-c", '"$0" 0.3; read go; "$0" 0 allocate', *busy())
        child.kill()
        child.wait()
        self.assertEqual(child.communicate(timeout=60)[0], "finished\n" * 2)
        done = self.stallmap("report")
        self.assertRegex(done.stderr, r"^stallmap: stallmap.rec is cut short[^\n]*\n$")
        self.assertIn("table", done.stdout)

    def test_two_runs_do_not_write_one_file(self):
        self.start("record", "--", *busy(100))
        self.assert_refuses(["record", "true"], "another stallmap", status=125)
        self.assertIn("without a file", self.stallmap("run", "true").stderr)

    def test_the_status_line_shows_on_a_terminal(self):
        ours, theirs = pty.openpty()
        subprocess.run([STALLMAP, "record", "--", *busy(1.5)], cwd=self.folder, stdout=subprocess.DEVNULL, stderr=theirs)
        self.assertRegex(os.read(ours, 4096).decode(), r"\rstallmap: \d+ s, \d+ samples by \w+\x1b\[K")
        os.close(ours), os.close(theirs)


class Reports(ProfileCase):
    def setUp(self):
        super().setUp()
        need_timer()
        command, before = busy(0.15), sum(os.times()[2:4])
        # At a given rate the timer never rests, so all samples weigh the same.
        self.stallmap("record", "--method", "timer", "-F", 1009, "--", *command)
        self.cpu_seconds = sum(os.times()[2:4]) - before
        self.recording = (self.folder / "stallmap.rec").read_bytes()

    def test_the_json_contract(self):
        report = self.json("report")
        self.assertEqual(report["method"], "timer")
        self.assertTrue(0.14 < report["user_seconds"] + report["system_seconds"] < self.cpu_seconds + 0.03, report)
        samples, table = report["samples"], report["objects"][0]
        self.assertTrue(samples["total"] >= samples["with_address"] >= samples["named"] > 20)
        self.assertEqual(sum(each["samples"] for each in report["objects"]), samples["with_address"])
        self.assertAlmostEqual(table["share"], table["samples"] / samples["total"])
        self.assertEqual([table[key] for key in ("name", "kind", "weight", "site")], ["table", "global", None, []])
        self.assertEqual(table["code"][0]["function"], "probe")

    def test_every_view_in_every_format(self):
        total = self.json("report")["samples"]["total"]
        for view in VIEWS:
            with self.subTest(view=view):
                self.assertEqual(self.json("report", "--by", view.upper())["samples"]["total"], total)
                rows = list(csv.reader(io.StringIO(self.stallmap("report", "--by", view, "--format", "csv").stdout)))
                self.assertEqual({len(row) for row in rows}, {len(rows[0])})
                if view in ("code", "thread"):
                    self.assertEqual(sum(int(row[rows[0].index("samples")]) for row in rows[1:]), total)
                text = self.stallmap("report", "--by", view).stdout.splitlines()
                self.assertLessEqual(max(map(len, text)), 100)
                self.assertEqual(len(rows) - 1, total) if view == "sample" else self.assertLessEqual(len(text), 40)
        self.assertIn("Not measured", self.stallmap("report", "--by", "latency").stdout)

    def test_files_merge_and_come_through_pipes(self):
        once = self.json("report")["objects"][0]
        twice = self.json("report", "stallmap.rec", "stallmap.rec")["objects"][0]
        self.assertEqual((twice["name"], twice["samples"]), ("table", 2 * once["samples"]))
        piped = self.execute("sh", "-c", f"cat stallmap.rec | {STALLMAP} report - --by sample --format json").stdout
        self.assertEqual(len(json.loads(piped)["raw_samples"]), json.loads(piped)["samples"]["total"])

    def test_a_recording_outlives_its_program(self):
        shutil.copy(busy()[0], self.folder / "gone")
        self.stallmap("record", "./gone", "0.1")
        before = self.stallmap("report").stdout
        (self.folder / "gone").unlink()
        self.assertEqual(self.stallmap("report").stdout, before)
        self.assertIn("probe", before)

    def test_names_stay_text(self):
        name = "=1+1\x1b[2J\udcff,\"x"
        shutil.copy(busy()[0], self.folder / name)
        self.stallmap("record", f"./{name}", "0.05")
        for view in "thread", "code", "sample":
            for form in "text", "csv", "json":
                self.assertNotRegex(self.stallmap("report", "--by", view, "--format", form).stdout, "[\x1b\udcff]")
        rows = list(csv.DictReader(io.StringIO(self.stallmap("report", "--by", "thread", "--format", "csv").stdout)))
        self.assertEqual(rows[0]["name"], "'=1+1\\x1b[2J\\xff,\"x")

    def refuses_file(self, content, *words):
        (self.folder / "bad.rec").write_bytes(content)
        self.assert_refuses(["report", "bad.rec"], "bad.rec", *words)

    def test_bad_recordings(self):
        self.assert_refuses(["report", "absent.rec"], "absent.rec", "No such file")
        self.refuses_file(b"", "empty")
        self.refuses_file(b"#!/bin/sh\n", "not a recording")
        self.refuses_file(self.recording[:5], "cut short")
        self.refuses_file(self.recording[:30], "cut short")
        self.refuses_file(self.recording[:8] + b"\x63" + self.recording[9:], "version 99", "newer")
        self.assert_refuses(["report", "-o", "/dev/full"], "No space")
        self.assert_refuses(["report", "-o", "stallmap.rec"], "overwrite", status=2)

    def test_no_damage_goes_unnoticed(self):
        good = self.stallmap("report").stdout
        for position in random.Random(1).sample(range(len(self.recording)), 30):
            damaged = bytearray(self.recording)
            damaged[position] ^= 0x55
            (self.folder / "bad.rec").write_bytes(damaged)
            done = self.stallmap("report", "bad.rec", status=None)
            self.assertIn(done.returncode, (0, 1))
            if done.stdout != good:
                self.assertEqual(len(done.stderr.splitlines()), 1, position)


if __name__ == "__main__":
    main()
