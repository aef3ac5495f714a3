"""Programs do exactly what they do unprofiled, under both methods that work without a PMU."""

import os
import shutil
from pathlib import Path

from harness import BUILD, STALLMAP, Case, compiled, main, need
from runtimes import program_in_go, program_of_32_bits

METHODS = ["timer", "signal"]


class Unchanged(Case):
    def assert_unchanged(self, *command, env=None, stallmap=STALLMAP):
        plain = self.execute(*command, status=None, env=env)
        self.assertTrue(plain.stdout, plain.stderr)
        for method in METHODS:
            with self.subTest(method=method, command=command):
                done = self.execute(stallmap, "record", "--method", method, "--", *command, status=None, env=env)
                self.assertEqual(done.stdout, plain.stdout)
                as_a_shell_tells = 128 - plain.returncode if plain.returncode < 0 else plain.returncode
                self.assertIn(done.returncode, {plain.returncode, as_a_shell_tells}, done.stderr)
                theirs = [line for line in done.stderr.splitlines() if not line.startswith("stallmap:")]
                self.assertEqual(theirs, plain.stderr.splitlines())

    def assert_all_behaviours_unchanged(self, program):
        for behaviour in self.execute(program, status=3).stdout.split():
            self.assert_unchanged(program, behaviour)

    def test_processes(self):
        self.assert_all_behaviours_unchanged(compiled("awkward/processes.c", "-O2", "-g", "-w"))

    def test_signals(self):
        self.assert_all_behaviours_unchanged(compiled("awkward/signals.c", "-O2", "-g", "-w"))

    def test_plugin_found_through_origin_keeps_its_own_new(self):
        shutil.copy(compiled("awkward/host.c", "-O2", "-Wl,-rpath,$ORIGIN/plugins"), self.folder)
        (self.folder / "plugins").mkdir()
        shutil.copy(compiled("awkward/plugin.cc", "-O2", "-g", "-shared", "-fPIC", "-DNAME=first"),
                    self.folder / "plugins/first.so")
        self.assertEqual(self.execute("./host", "first.so", status=None).returncode, 3)
        self.assert_unchanged("./host", "first.so")
        self.assert_unchanged(compiled("awkward/no_mprotect.c"), "./host", "first.so")

    def test_threads_move_no_block(self):
        self.assert_unchanged(compiled("awkward/layout.c"))

    def test_program_that_restricts_itself(self):
        for way in ["strict", "clock", "some", "all_threads", "new_thread", "only_asks"]:
            self.assert_unchanged(compiled("awkward/restricted.c", "-O2", "-w"), way)
            notes = " ".join(self.json("report")["notes"])
            self.assertEqual("restricted restricted" in notes, way != "only_asks", (way, notes))

    def test_sanitized_programs(self):
        for sanitizer in ["-fsanitize=address", "-fsanitize=address -static-libasan"]:
            # Starts threads, and has libc load a library, whose blocks must not count as leaks.
            self.assert_unchanged(compiled("awkward/signals.c", "-O1", "-w", *sanitizer.split()), "cancel_threads")
        self.assert_unchanged(compiled("awkward/processes.c", "-O1", "-w", "-fsanitize=address"), "fork_without_exec")
        # A script may set its own options, over ours.
        self.assert_unchanged("env", "ASAN_OPTIONS=detect_leaks=1",
                              compiled("awkward/objects.cc", "-O1", "-fsanitize=address"))

    def test_32_bit_program(self):
        self.assert_unchanged(program_of_32_bits(self))

    def test_static_program(self):
        self.assert_unchanged(compiled("awkward/processes.c", "-O2", "-w", "-static"), "fork_without_exec")

    def test_rust(self):
        self.assert_unchanged(compiled("awkward/threads.rs"))

    def test_go(self):
        self.assert_unchanged(program_in_go(self))

    def test_javascript(self):
        need("node")
        self.assert_unchanged("node", "-e", "let a = []; for (let i = 0; i < 2e6; i++) a[i % 1e5] = {i}; "
                                            "console.log(a.length); process.exitCode = 3")

    def test_users_own_preload_stays(self):
        self.assert_unchanged("grep", "-c", "-m1", "libresolv", "/proc/self/maps",
                              env={"LD_PRELOAD": "libresolv.so.2", "ASAN_OPTIONS": "verify_asan_link_order=0"})

    def test_installed_under_a_name_that_the_loader_would_split(self):
        home = self.folder / "my tools: $LIB"
        home.mkdir()
        for name in ["stallmap", "libstallmap-preload.so"]:
            shutil.copy(BUILD / name, home)
        links = Path(f"/tmp/stallmap-{os.geteuid()}")
        self.addCleanup(lambda: [link.unlink() for link in links.glob("*") if link.resolve() == home.resolve()])
        self.assert_unchanged("echo", "quiet", stallmap=home / "stallmap")
        maps = self.execute(home / "stallmap", "record", "--", "cat", "/proc/self/maps").stdout
        self.assertIn(f"{home}/libstallmap-preload.so", maps)


if __name__ == "__main__":
    main()
