"""Other runtimes, tight limits and overload: stallmap answers, or says why it cannot."""
# Runs alone.

import os
import platform
import shutil
import signal
from pathlib import Path

from harness import BUILD, SOURCE, STALLMAP, compiled, main, need
from profiling import matching, share
from services import ServiceCase, service, wait_until

METHODS = [("--method", "timer"), ("--method", "signal")]


def busy(*flags):
    return compiled("programs/busy.c", "-O2", "-g", *flags), 0.15


class OutOfReach(ServiceCase):
    def assert_globals_but_no_sites(self, command, why, **more):
        report = self.profile(*command, **more)
        self.assertGreater(share(report, "table"), 0.2, self.brief(report))
        self.assert_notes(report, "busy has no allocation sites", why)

    def test_an_ordinary_program_needs_no_excuse(self):
        for options in METHODS:
            self.assertNotRegex(" ".join(self.profile(*busy(), options=options)["notes"]), "sites|cannot sample|sampled only|generated")

    def test_static(self):
        for flag in "-static", "-static-pie":
            self.assert_globals_but_no_sites(busy(flag), "statically")
        self.assert_notes(self.profile(*busy("-static"), options=METHODS[1]), "cannot sample", "statically")
        self.assertNotIn("hardly ran", self.stallmap("report").stdout)
        self.assert_notes(self.profile("sh", "-c", f"{busy('-static')[0]} 0.2; true", options=METHODS[1]), "samples stand for", "static")

    def test_sanitized(self):
        self.assert_globals_but_no_sites(busy("-fsanitize=address"), "sanitizer")

    def test_malloc_of_its_own(self):
        for options in METHODS:
            command = busy("-fno-builtin", SOURCE / "tests/awkward/own_malloc.c")[0], 0.3
            self.assert_globals_but_no_sites(command, "built into the executable", options=options)

    def test_empty_environment(self):
        self.assert_globals_but_no_sites(["env", "-i", *busy()], "without its environment")

    def test_32_bit(self):
        if platform.machine() != "x86_64" or not Path("/lib32/libc.so.6").exists():
            self.skipTest("no 32-bit libc (libc6-i386)")
        self.execute("gcc", "-m32", "-nostdlib", "-no-pie", "-DSTEPS=300000000", SOURCE / "tests/awkward/narrow.c",
                     "/lib32/libc.so.6", "-o", "narrow")
        report = self.profile("./narrow", status=3)
        self.assert_notes(report, "no data addresses", "32-bit")
        self.assertEqual([each["name"] for each in report["objects"] if each["samples"]], [])


class Runtimes(ServiceCase):
    def test_go(self):
        need("go")
        self.execute("go", "build", "-o", "routines", SOURCE / "tests/awkward/routines.go",
                     env={"CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": str(BUILD / "go-cache")})
        report = self.profile("./routines", status=3)
        self.assert_notes(report, "Go's own heap")
        self.assertFalse(matching(report, "x_cgo_mmap"))
        self.assertTrue([code for each in report["objects"] for code in each["code"] if "runtime." in code["function"]])

    def test_rust(self):
        report = self.profile(compiled("awkward/threads.rs"), status=3)
        self.assertEqual(Path(report["objects"][0]["site"][0]["file"]).name, "threads.rs")

    def test_generated_code(self):
        for options in METHODS:
            report = self.profile(compiled("awkward/jit.c"), "JS:*hot loop", options=options)
            os.unlink(f"/tmp/perf-{self.output.strip()}.map")
            self.assertGreater(share(report, "table"), 0.3, self.brief(report))
            self.assertEqual(self.found(report, "table")["code"][0]["function"], "JS:*hot loop")
        report = self.profile(compiled("awkward/jit.c"))
        self.assertLess(share(report, "table"), 0.1)
        self.assert_notes(report, "generated code", "perf-PID.map")

    def test_the_trackers_own_time_is_shown_as_such(self):
        report = self.profile(busy()[0], 0, "allocate", 1000000, options=("--method", "timer", "--overhead", "unlimited"))
        self.assertGreater(report["time"]["profiler"], 0.1)
        self.assertEqual([each["name"] for each in report["objects"] if "memfd" in each["name"] or "stallmap" in each["name"]], [])


class Limits(ServiceCase):
    def setUp(self):
        super().setUp()
        self.become_ordinary_user()
        self.program = shutil.copy(service(), self.folder)

    def assert_works_under(self, *launcher):
        for options in METHODS:
            self.execute(*self.user, *launcher, self.tool, "record", *options, self.program, input="crowd\nthread\norders\n")
            report = self.json("report")
            self.assertGreater(min(self.found(report, name)["samples"] for name in ("own_table", "main")), 3)

    def test_64_descriptors_and_200_threads(self):
        if os.cpu_count() > 16:
            self.skipTest("two events a CPU would use up the limit")
        self.assert_works_under("prlimit", "--nofile=64")
        server = self.start()
        self.ask(server, "crowd")
        refusal = self.execute(*self.user, "prlimit", "--nofile=64", self.tool, "record", "-p", server.pid, status=1)
        self.assertRegex(refusal.stderr, r"20\d threads.*ulimit -n")
        recorder = self.attach("-p", server.pid, launcher=["prlimit", "--nofile=64:"])
        self.ask(server, "global")
        self.assertGreater(share(self.detach(recorder), "own_table"), 0.5)

    def test_the_command_keeps_its_limit(self):
        self.assertEqual(self.execute("prlimit", "--nofile=100:", STALLMAP, "record", "sh", "-c", "ulimit -n").stdout, "100\n")

    def test_no_locked_memory(self):
        self.assert_works_under("prlimit", "--memlock=0")

    def test_one_cpu(self):
        self.assert_works_under("taskset", "-c", max(os.sched_getaffinity(0)))


class Overload(ServiceCase):
    def test_the_kernels_losses_are_counted_and_names_recover(self):
        # Without locked memory of its own the recorder has small rings.
        self.become_ordinary_user()
        server = self.start()
        recorder = self.attach("-F", 10000, "-p", server.pid, launcher=["prlimit", "--memlock=0"])
        self.ask(server, "global")
        recorder.send_signal(signal.SIGSTOP)
        self.ask(server, *["large"] * 8, "map counters")
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: self.json("report")["samples"]["lost"])
        self.ask(server, "count 0")
        report = self.detach(recorder)
        samples = report["samples"]
        self.assertGreater(samples["lost"], 100)
        self.assertRegex(self.stallmap("report").stdout.replace("\n  ", " "), f"{samples['lost']:,} samples lost")
        self.assertTrue(matching(report, str(self.folder / "counters")), self.brief(report))


if __name__ == "__main__":
    main()
