"""Limits, full disks, signals and planted files: the command runs as it would unprofiled, or stallmap says why not."""

import os
import shutil
import signal
import subprocess
import unittest

from harness import STALLMAP, compiled, main
from profiling import ProfileCase, matching
from services import ORDINARY_USER, need_namespaces

WRAPPERS = [["run"], ["record"], ["stat", "-e", "page-faults"]]
PROGRAM = """#include <time.h>
volatile long table[1 << 20];
int main(void) { for (unsigned x = 1; x % 65536 || clock() < 250000;) table[(x = x * 1664525 + 1) >> 12]++; /* a secret */ }
"""


def busy(seconds):
    return f"{compiled('programs/busy.c')} {seconds}"


class Limits(ProfileCase):
    def test_the_command_runs_under_each_limit_and_keeps_it(self):
        show = ["grep", "-hE", "^SigIgn|^Max", "/proc/self/status", "/proc/self/limits"]
        for limit in "--fsize=5000000", "--fsize=5000000:", "--fsize=0", "--nofile=20", "--stack=400000", "--sigpending=0":
            with self.subTest(limit):
                self.assertEqual(self.execute("prlimit", limit, STALLMAP, "run", *show).stdout,
                                 self.execute("prlimit", limit, *show).stdout)

    def test_a_size_limit_costs_the_sites_only_if_it_is_hard(self):
        command = [STALLMAP, "run", compiled("workloads/fields.c")]
        self.execute("prlimit", "--fsize=5000000:", *command, env={"SCALE": "3"})
        self.found(self.json("report"), "load_orders")
        without_rights = ["setpriv", "--bounding-set=-sys_resource"] if ORDINARY_USER else []
        self.execute("prlimit", "--fsize=5000000", *without_rights, *command, env={"SCALE": "3"})
        self.assertIn("ulimit -f", " ".join(self.json("report")["notes"]))
        self.assertIn("ulimit -f", self.execute("prlimit", "--fsize=5000000", *without_rights, STALLMAP, "doctor").stdout)

    def test_a_size_limit_is_an_error_for_a_report(self):
        self.stallmap("record", "true")
        done = self.execute("prlimit", "--fsize=10", STALLMAP, "report", "--format", "json", "-o", "out", status=1)
        self.assertIn("File too large", done.stderr)

    def test_closed_streams_and_a_deleted_folder(self):
        for setup in "exec <&- >&- 2>&-", "mkdir gone; cd gone; rmdir ../gone":
            self.execute("sh", "-c", f"{setup}; exec {STALLMAP} run sh -c 'exit 7'", status=7)


class Disks(ProfileCase):
    def on_small_disk(self, script):
        need_namespaces("-rm")
        (self.folder / "disk").mkdir(exist_ok=True)
        return self.execute("unshare", "-rm", "sh", "-c", f"mount -t tmpfs -o size=16k none disk && cd disk && {{ {script}; }}",
                            env={"S": str(STALLMAP)})

    def test_full_at_the_start(self):
        done = self.on_small_disk("cat /dev/zero >fill 2>/dev/null; $S run echo ran; echo $?; $S record true; echo $?")
        self.assertEqual(done.stdout.split(), ["ran", "0", "125"])
        self.assertRegex(done.stderr, "No space left on device; going on without a file")

    def test_full_later(self):
        done = self.on_small_disk(f"head -c 12288 /dev/zero >fill; $S run {busy(1)}; echo $?; cp stallmap.rec ..")
        self.assertEqual(done.stdout.split(), ["finished", "0"])
        self.assertRegex(done.stderr, r"(?s)No space left on device; the file is cut short.*\d%.* table")
        self.assertIn("cut short", self.stallmap("report").stderr)

    def test_a_file_cut_short_does_not_say_that_nothing_ran(self):
        self.stallmap("record", "true")
        whole = (self.folder / "stallmap.rec").read_bytes()
        (self.folder / "stallmap.rec").write_bytes(whole[:16 + int.from_bytes(whole[12:16], "little") + 2])
        self.assertRegex(self.stallmap("report").stdout, r"\nNo samples.\n")


class Signals(ProfileCase):
    def test_what_the_program_sends_to_its_group_reaches_it_once(self):
        fatal = [signal.SIGALRM, signal.SIGUSR1, signal.SIGPROF, signal.SIGXCPU, signal.SIGIO, signal.SIGPWR, signal.SIGILL,
                 signal.SIGABRT, signal.SIGPIPE, signal.SIGXFSZ, signal.SIGRTMIN, signal.SIGRTMAX]
        program = compiled("awkward/group_signals.c")
        for wrapper in WRAPPERS:
            done = self.stallmap(*wrapper, program, *map(int, fatal), start_new_session=True)
            self.assertEqual(done.stdout.split(), ["2"] * len(fatal), wrapper)

    def test_what_is_sent_to_stallmap_goes_on(self):
        for number in signal.SIGALRM, signal.SIGRTMIN + 1:
            with subprocess.Popen([STALLMAP, "record", "sh", "-c", "echo ready; exec cat"], cwd=self.folder,
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
                recorder.stdout.readline()
                recorder.send_signal(number)
                self.assertEqual(recorder.wait(60), -number)
            self.assertEqual(self.stallmap("report").stderr, "")


class PlantedFiles(ProfileCase):
    def test_the_default_name_leads_nowhere(self):
        precious, default = self.folder / "precious", self.folder / "stallmap.rec"
        precious.write_text("precious")
        precious.chmod(0o644)
        for plant, words in [(lambda: default.symlink_to("precious"), "symbolic link"), (lambda: os.link(precious, default), "hard link"),
                             (lambda: default.symlink_to("absent"), "symbolic link"), (lambda: os.mkfifo(default), "not a regular file")]:
            plant()
            self.assert_refuses(["record", "true"], words, "-o", status=125)
            self.assertIn("without a file", self.stallmap("run", "true").stderr)
            self.assertEqual((precious.read_text(), precious.stat().st_mode & 0o777), ("precious", 0o644))
            self.assertFalse((self.folder / "absent").exists())
            default.unlink()
        default.symlink_to("precious")
        self.stallmap("record", "-o", default, "true")
        self.json("report", precious)


@unittest.skipUnless(ORDINARY_USER, "this needs root, to run a program as another user")
class AnotherUsersPaths(ProfileCase):
    """Root records a program of an ordinary user's, first with a file that this user may read, then with one that it may not."""

    def setUp(self):
        super().setUp()
        self.folder.chmod(0o755)
        (self.folder / "private").mkdir()

    def seen(self, guarded, look):
        results = []
        for mode in 0o755, 0o750:
            (self.folder / guarded).chmod(mode)
            results.append(look(self.profile(*ORDINARY_USER, "./busy")))
        return results

    def build(self, *flags):
        (self.folder / "private/busy.c").write_text(PROGRAM)
        self.execute("gcc", "-O2", "-g", *flags, "private/busy.c", "-o", "busy")

    def test_source(self):
        self.build()
        embedded = lambda _: "a secret" in self.stallmap("report", "--format", "html").stdout
        self.assertEqual(self.seen("private", embedded), [True, False])

    def test_debug_link(self):
        self.build()
        self.execute("sh", "-c", "objcopy --only-keep-debug busy private/busy.debug && strip busy && "
                                 "objcopy --add-gnu-debuglink=private/busy.debug busy && ln -s private/busy.debug .")
        self.assertEqual(self.seen("private", lambda report: bool(matching(report, "table"))), [True, False])

    def test_split_debug_information(self):
        self.build("-gsplit-dwarf")
        split, = self.folder.glob("*.dwo")
        self.assertEqual(self.seen(split, lambda report: bool(self.found(report, "table")["type"])), [True, False])

    def test_perf_map(self):
        shutil.copy(compiled("awkward/jit.c"), self.folder)
        for mode, named in (0o666, True), (0o662, False):
            script = f"umask {0o777 ^ mode:o}; : >/tmp/perf-$$.map; exec {' '.join(ORDINARY_USER)} ./jit planted"
            report = self.profile("sh", "-c", script)
            os.unlink(f"/tmp/perf-{self.output.strip()}.map")
            self.assertEqual("planted" in str(self.json("report", "--by", "code")), named)


if __name__ == "__main__":
    main()
