"""What the system tests share: the command, compiled programs, scratch folders and the shared data."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(os.environ.get("STALLMAP_SOURCE", Path(__file__).resolve().parents[2]))
BUILD = Path(os.environ.get("STALLMAP_BUILD", SOURCE / "build")).resolve()
STALLMAP = BUILD / "stallmap"
DATA = Path(os.environ.get("STALLMAP_TEST_DATA", SOURCE.parent / "shared" / "data"))
os.environ.pop("DEBUGINFOD_URLS", None)


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"{program} is not installed")


def data(name):
    """A path among other people's captures and catalogues, which are not part of the project."""
    if not (DATA / name).exists():
        raise unittest.SkipTest(f"{DATA / name} is absent (set STALLMAP_TEST_DATA)")
    return DATA / name


def compiled(source, *flags, compiler=None):
    """Builds a file below tests/, by default with -O2 -g, and keeps the result until its folder changes."""
    path = SOURCE / "tests" / source
    compiler = compiler or {".c": "gcc", ".cc": "g++", ".rs": "rustc"}[path.suffix]
    need(compiler)
    usual = ["-O", "-g"] if path.suffix == ".rs" else ["-O2", "-g"]
    command = [compiler, str(path), *map(str, flags or usual)] + ([] if path.suffix == ".rs" else ["-pthread"])
    inputs = [path, *sorted(path.parent.glob("*.h"))]
    key = hashlib.sha1(repr(command).encode() + b"".join(file.read_bytes() for file in inputs))
    program = BUILD / "compiled" / key.hexdigest()[:12] / path.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=program.parent) as folder:
            subprocess.run([*command, "-o", f"{folder}/{path.stem}"], check=True)
            for made in Path(folder).iterdir():
                made.rename(program.parent / made.name)
    return program


class Case(unittest.TestCase):
    """Each test runs its commands in a fresh folder, self.folder."""

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="stallmap-"))
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)

    def execute(self, *command, status=0, env=None, **options):
        """Runs a command and checks its status, unless that is None. `env` adds to the environment."""
        options = {"cwd": self.folder, "timeout": 300, "errors": "surrogateescape", **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(list(map(str, command)), capture_output=True, env={**os.environ, **(env or {})},
                              **options)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
        return done

    def stallmap(self, *arguments, **options):
        return self.execute(STALLMAP, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.stallmap(*arguments, "--format", "json", **options).stdout)

    def assert_refuses(self, arguments, *words, status=1, **options):
        """The command fails with one line that holds each of the words."""
        lines = self.stallmap(*arguments, status=status, **options).stderr.splitlines()
        self.assertEqual(len(lines), 1, lines)
        for word in words:
            self.assertIn(word, lines[0])


main = unittest.main
