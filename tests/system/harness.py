"""What the system tests share: the command, compiled programs, scratch folders and the shared data."""

import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ.get("STALLMAP_SOURCE", Path(__file__).resolve().parents[2]))
BUILD = Path(os.environ.get("STALLMAP_BUILD", SOURCE / "build")).resolve()
STALLMAP = BUILD / "stallmap"
DATA = Path(os.environ.get("STALLMAP_TEST_DATA", SOURCE.parent / "shared" / "data"))
COMPILED = Path(os.environ.get("STALLMAP_COMPILED", BUILD / "compiled"))
CRASHES = [-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT, -signal.SIGILL, -signal.SIGFPE]
os.environ.pop("DEBUGINFOD_URLS", None)
# nohup and a shell's & leave these ignored, which the commands that a test interrupts would inherit.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"{program} is not installed")


def data(name):
    """A path among other people's captures and catalogues, which are not part of the project."""
    if not (DATA / name).exists():
        raise unittest.SkipTest(f"{DATA / name} is absent (set STALLMAP_TEST_DATA)")
    return DATA / name


def alone(cases):
    """Marks a class or a case that ctest must not run beside another test. See cmake/Tests.cmake."""
    cases.runs_alone = True
    return cases


def memory_folder():
    """/dev/shm, unless it is as small or as restricted as in a container."""
    if os.access("/dev/shm", os.W_OK):
        disk = os.statvfs("/dev/shm")
        if disk.f_bavail * disk.f_frsize > 1 << 30 and not disk.f_flag & os.ST_NOEXEC:
            return "/dev/shm"


@functools.cache
def headers():
    return b"".join(file.read_bytes() for folder in ("tests", "include") for file in sorted((SOURCE / folder).rglob("*.h")))


def compiled(source, *flags, compiler=None):
    """Builds a file below tests/, by default with -O2 -g, and keeps the result until a source or header changes."""
    path = SOURCE / "tests" / source
    compiler = compiler or {".c": "gcc", ".cc": "g++", ".rs": "rustc", ".f90": "gfortran"}[path.suffix]
    need(compiler)
    usual = ["-O", "-g"] if path.suffix == ".rs" else ["-O2", "-g"]
    command = [compiler, str(path), *map(str, flags or usual)] + ([] if path.suffix == ".rs" else ["-pthread"])
    sources = [path, *(flag for flag in flags if isinstance(flag, Path) and flag.is_file())]
    key = hashlib.sha1(repr(command).encode() + headers() + b"".join(file.read_bytes() for file in sources))
    program = COMPILED / key.hexdigest()[:12] / path.stem
    program.parent.mkdir(parents=True, exist_ok=True)
    # Two tests may want it at once, and the second must not replace the file that the first is running.
    with open(f"{program.parent}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            with tempfile.TemporaryDirectory(dir=program.parent) as folder:
                modules = [f"-J{folder}"] if path.suffix == ".f90" else []
                subprocess.run([*command, *modules, "-o", f"{folder}/{path.stem}"], check=True)
                for made in Path(folder).iterdir():
                    made.rename(program.parent / made.name)
    return program


class Case(unittest.TestCase):
    """Each test runs its commands in a fresh folder, self.folder."""

    # For tests that make many folders, each of which a disk can take milliseconds to remove.
    in_memory = False

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="stallmap-", dir=memory_folder() if self.in_memory else None))
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)

    def execute(self, *command, status=0, env=None, **options):
        """Runs a command and checks its status, unless that is None. `env` adds to the environment."""
        options = {"cwd": self.folder, "timeout": 300, "errors": "surrogateescape", **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(list(map(str, command)), capture_output=True, env={**os.environ, **(env or {})},
                              **options)
        # A sanitizer ends a program with status 1, which many tests expect.
        if re.search(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ", str(done.stderr)):
            self.fail(f"{command}\n{done.stderr[-6000:]}")
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
        return done

    def stallmap(self, *arguments, **options):
        """A crash fails the test, unless `status` asks for that signal."""
        done = self.execute(STALLMAP, *arguments, **options)
        if options.get("status", 0) is None:
            self.assertNotIn(done.returncode, CRASHES, arguments)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.stallmap(*arguments, "--format", "json", **options).stdout)

    def assert_refuses(self, arguments, *words, status=1, **options):
        """The command fails with one line that holds each of the words."""
        lines = self.stallmap(*arguments, status=status, **options).stderr.splitlines()
        self.assertEqual(len(lines), 1, lines)
        for word in words:
            self.assertIn(word, lines[0])


class Loader(unittest.TestLoader):
    def getTestCaseNames(self, case):
        def company(name):
            return "alone" if hasattr(case, "runs_alone") or hasattr(getattr(case, name), "runs_alone") else "together"
        return [name for name in super().getTestCaseNames(case) if os.environ.get("STALLMAP_CASES") in (None, company(name))]


class Result(unittest.TextTestResult):
    """Ends with a line for each case in cmocka's form, for scripts/run-tests. A case is as bad as its worst subtest."""

    def startTestRun(self):
        self.marks = {}

    def addSuccess(self, test):
        super().addSuccess(test)
        self.marks[test] = "OK"

    def printErrors(self):
        super().printErrors()
        for mark, cases in ("SKIPPED", self.skipped), ("FAILED", self.failures + self.errors):
            self.marks.update({getattr(test, "test_case", test): mark for test, _ in cases})
        if self.showAll:
            for _, reason in self.skipped:
                self.stream.writeln(f"skipped: {reason}")
            for test, mark in self.marks.items():
                self.stream.writeln(f"[ {mark} ] " + re.sub(r"[^\w.]", "_", test.id()))


class Runner(unittest.TextTestRunner):
    resultclass = Result


main = functools.partial(unittest.main, testRunner=Runner, testLoader=Loader())
