"""Other runtimes, tight limits and overload: stallmap answers, or says why it cannot."""

import os
import shutil
import signal
from pathlib import Path

from harness import SOURCE, STALLMAP, alone, compiled, main
from profiling import DENSE, METHODS, SIGNAL, matching, share
from runtimes import program_in_go, program_of_32_bits
from services import ServiceCase, service, wait_until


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
        self.assert_notes(self.profile(*busy("-static"), options=SIGNAL), "cannot sample", "statically")
        self.assertNotIn("hardly ran", self.stallmap("report").stdout)
        self.assert_notes(self.profile("sh", "-c", f"{busy('-static')[0]} 0.2; true", options=SIGNAL), "samples stand for", "static")

    def test_sanitized(self):
        self.assert_globals_but_no_sites(busy("-fsanitize=address"), "sanitizer")

    def test_malloc_of_its_own(self):
        for options in METHODS:
            command = busy("-fno-builtin", SOURCE / "tests/awkward/own_malloc.c")[0], 0.3
            self.assert_globals_but_no_sites(command, "built into the executable", options=options)

    def test_empty_environment(self):
        self.assert_globals_but_no_sites(["env", "-i", *busy()], "without its environment")

    def test_32_bit(self):
        report = self.profile(program_of_32_bits(self, "-DSTEPS=300000000"), status=3)
        self.assert_notes(report, "no data addresses", "32-bit")
        self.assertEqual([each["name"] for each in report["objects"] if each["samples"]], [])


class Runtimes(ServiceCase):
    def test_go(self):
        report = self.profile(program_in_go(self), status=3)
        self.assert_notes(report, "Go's own heap")
        self.assertFalse(matching(report, "x_cgo_mmap"))
        self.assertTrue([code for each in report["objects"] for code in each["code"] if "runtime." in code["function"]])

    def test_rust(self):
        report = self.profile(compiled("awkward/threads.rs"), options=DENSE, status=3)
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

    @alone
    def test_no_locked_memory(self):
        self.assert_works_under("prlimit", "--memlock=0")

    def test_one_cpu(self):
        self.assert_works_under("taskset", "-c", max(os.sched_getaffinity(0)))


@alone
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

    def test_loads_that_no_breakpoint_caught_are_explained(self):
        chase = compiled("workloads/chase.c")
        report = self.profile("sh", "-c", f"kill -STOP $PPID; {chase}; kill -CONT $PPID", scale=20)
        self.assertEqual(report["samples"]["by_breakpoint"], 0)
        self.assert_notes(report, "overwrite their own address", "longer run")
        self.assertNotIn("longer run", " ".join(self.profile(chase, scale=100)["notes"]))


if __name__ == "__main__":
    main()
