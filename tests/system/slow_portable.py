"""The portable file, alone in an empty root. STALLMAP_TEST_SYSROOT names a folder with the files of glibc 2.28."""

import json
import os
import re
import shlex
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, SOURCE, Case, compiled, main, need
from profiling import need_timer, share

PORTABLE = BUILD / "portable/stallmap"
NOBODY = 65534
# Those that glibc 2.28 has in libdl and libpthread are asked for without a version.
UNVERSIONED = r"dl(open|close|sym|vsym|addr1?|error|info)|pthread_\w+"


class Contents(Case):
    def test_the_preloaded_libraries_need_nothing_after_glibc_2_28(self):
        need("nm", "readelf")
        libraries = set(BUILD.glob("libstallmap-*.so")) - {BUILD / "libstallmap-count.so"}
        self.assertIn(BUILD / "libstallmap-preload.so", libraries)
        for library in libraries:
            needs = self.execute("readelf", "--wide", "--dynamic", "--version-info", library).stdout
            symbols = self.execute("nm", "--dynamic", "--undefined-only", library).stdout
            too_new = [name for name, minor in re.findall(r"(\S+@GLIBC_2\.(\d+))", symbols) if int(minor) > 28]
            unknown = [name for name in re.findall(r" U (\w+)$", symbols, re.M) if not re.fullmatch(UNVERSIONED, name)]
            self.assertEqual(too_new + unknown, [], f"{library.name}: see cmake/Tracker.cmake and src/preload/compat")
            self.assertNotRegex(needs, r"GLIBC_(ABI|PRIVATE)|R(UN)?PATH")
            for name in re.findall(r"NEEDED.*\[(.*)\]", needs):
                self.assertRegex(name, r"^(libc|libdl|libpthread|ld-linux.*)\.so")

    def test_it_lists_the_licence_of_each_library(self):
        need("dpkg-query")
        text = self.execute(PORTABLE, "licences").stdout
        for package in "glibc", "elfutils", "libiberty", "zydis", "libzstd", "zlib", "xz-utils", "bzip2", "jansson", "libpfm4", "ncurses":
            self.assertRegex(text, rf"\n  {package}=\d")
        for words in "The stallmap authors", "Florian Bernd", "GNU LESSER GENERAL PUBLIC LICENSE", "GNU GENERAL PUBLIC LICENSE":
            self.assertIn(words, text)


class Root(Case):
    """The root is read-only. It has the portable file, /proc, /sys, /dev/null, and /work, which is noexec."""

    def setUp(self):
        super().setUp()
        need("dpkg-query", "unshare", "chroot")
        if os.geteuid() or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
            self.skipTest("making a root takes root's right to mount")
        self.root = self.folder / "root"
        for name in "proc", "sys", "dev", "work":
            (self.root / name).mkdir(parents=True)
        (self.root / "dev/null").touch()
        os.chown(self.root / "work", NOBODY, NOBODY)
        shutil.copy(PORTABLE, self.root)

    def put(self, file, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, self.root / path)

    def add_folder(self, name):
        (self.root / name).mkdir(parents=True)
        (self.root / name).chmod(0o1777)

    def inside(self, *arguments, executable=(), noexec=(), env=(), **options):
        """Runs the portable file as nobody, with those folders writable."""
        mounts = [*(f"-o bind,exec {name} {name}" for name in executable), *(f"-o bind,noexec {name} {name}" for name in ("work", *noexec))]
        script = ["mount --bind root root", "cd root", *(f"mount {each}" for each in mounts), "mount -t proc proc proc", "mount --rbind /sys sys",
                  "mount --bind /dev/null dev/null", "mount -o remount,bind,ro .",
                  shlex.join(["exec", "env", "-i", "SCALE=10", *env, shutil.which("chroot"), f"--userspec={NOBODY}:{NOBODY}", "--groups=", ".",
                              "/stallmap", *arguments])]
        return self.execute("unshare", "--mount", "sh", "-ec", "\n".join(script), **options)

    def profile(self, command, method, **options):
        self.inside("record", "--method", method, "-o", "/work/run.rec", "--", *command.split(), **options)
        return json.loads(self.inside("report", "/work/run.rec", "--format", "json").stdout)


class ThisGlibc(Root):
    def setUp(self):
        super().setUp()
        program = compiled("workloads/fields.c")
        self.put(program, "fields")
        for library in re.findall(r"(/\S+) \(0x", self.execute("ldd", program, BUILD / "libstallmap-preload.so").stdout):
            self.put(library, library[1:])

    def assert_tracks(self, **options):
        self.assertGreater(share(self.profile("/fields", "signal", **options), "load_orders"), 0.4)

    def test_it_passes_over_folders_that_are_noexec_or_not_its_own(self):
        for name in "tmp", "var/tmp", "dev/shm":
            self.add_folder(name)
        self.add_folder(f"var/tmp/stallmap-{NOBODY}")
        self.assert_tracks(noexec=["tmp"], executable=["var/tmp", "dev/shm"])
        [tracker] = self.root.rglob("libstallmap-preload.so")
        self.assertEqual(tracker.parents[1], self.root / f"dev/shm/stallmap-{NOBODY}")
        tracker.write_bytes(bytes(tracker.stat().st_size))
        self.assert_tracks(executable=["dev/shm"])

    def test_with_no_such_folder_it_says_what_to_do_and_that_works(self):
        self.add_folder("tmp")
        said = self.inside("run", "--method", "signal", "-o", "/work/run.rec", "/fields", noexec=["tmp"], status=125).stderr
        self.assertRegex(said, "set TMPDIR to a folder.*/tmp: mounted noexec")
        self.add_folder("scratch")
        self.assert_tracks(noexec=["tmp"], executable=["scratch"], env=["TMPDIR=/scratch"])

    def test_without_its_tracker_it_still_profiles(self):
        need_timer()
        report = self.profile("/fields", "auto")
        self.assertGreater(report["samples"]["with_address"], 0)
        self.assertIn("set TMPDIR", " ".join(report["notes"] + report["warnings"]))


class OldGlibc(Root):
    def setUp(self):
        sysroot = Path(os.environ.get("STALLMAP_TEST_SYSROOT", "/nonexistent"))
        if not (sysroot / "lib64/libc-2.28.so").exists():
            raise unittest.SkipTest("glibc 2.28 is absent (set STALLMAP_TEST_SYSROOT)")
        super().setUp()
        for name in "ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1":
            self.put(sysroot / "lib64" / name, f"lib64/{name}")
        self.flags = "-O2", "-g", f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/lib64", "-Wl,--as-needed"
        self.add_folder("tmp")

    def test_it_names_the_variables_of_owners(self):
        need_timer()
        runtime = compiled("portable/cxx_runtime.c", *self.flags, "-shared", "-fPIC", "-Wl,-soname,libstdc++.so.6")
        self.put(runtime, "lib64/libstdc++.so.6")
        self.put(compiled("workloads/owners.cc", *self.flags, "-fno-exceptions", runtime, compiler="gcc"), "owners")
        for method in "timer", "signal":
            variables = {each["variable"] for each in self.profile("/owners", method, executable=["tmp"])["objects"]}
            self.assertLessEqual({"weights", "mesh->heights", "mesh->density", "mesh->pressure", "contribution"}, variables, method)

    def test_it_applies_a_remedy(self):
        self.put(compiled("workloads/refault.c", *self.flags), "refault")
        trial = json.loads(self.inside("try", "--only", "keep", "--budget", "20", "--format", "json", "/refault", executable=["tmp"]).stdout)
        self.assertEqual([each["verdict"] for each in trial["experiments"]], ["faster"])

    def test_a_child_does_not_wait_for_the_lock_of_its_parents_loader(self):
        self.put(compiled("portable/fork_in_loader.c", *self.flags), "fork")
        hottest = self.profile("/fork", "signal", executable=["tmp"])["objects"][0]
        self.assertEqual([frame["function"] for frame in hottest["site"]][:2], ["child_table", "main"])

    def test_timers_that_start_threads_fire(self):
        self.put(compiled("awkward/signals.c", *self.flags, "-w", "-lrt"), "signals")
        done = self.inside("record", "--method", "signal", "-o", "/work/run.rec", "/signals", "timer_threads", executable=["tmp"], status=3, timeout=60)
        self.assertIn("all fired", done.stdout)

    def test_it_follows_threads(self):
        self.put(compiled("workloads/sharing.c", *self.flags), "sharing")
        self.assertGreater(share(self.profile("/sharing heap", "signal", executable=["tmp"], env=["SCALE=100"]), "new_slots"), 0.5)


if __name__ == "__main__":
    main()
