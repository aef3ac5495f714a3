"""Asks the library about a binary through binary-probe, and binutils for the addresses to ask about."""

import json
import re
import subprocess

from harness import BUILD, SOURCE, compiled


def output(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def symbols(path, *options):
    rows = (line.split(maxsplit=2) for line in output("nm", "--defined-only", *options, path).splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def instructions(path, what="-d", objdump="objdump"):
    """(function, address, address of the next instruction, text) for all the code."""
    function, rows = None, []
    for line in output(objdump, what, "--no-show-raw-insn", path).splitlines():
        if match := re.match(r"[0-9a-f]+ <(.*)>:$", line):
            function = match[1]
        elif match := re.match(r" *([0-9a-f]+):\t(.*)", line):
            rows.append((function, int(match[1], 16), match[2]))
    return [(name, address, after[1], text) for (name, address, text), after in zip(rows, rows[1:])]


def trapping_program(name, *flags, compiler=None):
    """Builds a program that stops at each allocation. Returns it, and the lines of its source."""
    allocator = compiled("binary/programs/trapping_allocator.c", "-O2", "-c")
    linked = ["-C", f"link-arg={allocator}"] if name.endswith(".rs") else [allocator]
    program = compiled(f"binary/programs/{name}", *flags, *linked, compiler=compiler)
    return program, (SOURCE / "tests/binary/programs" / name).read_text().splitlines()


class Probe:
    """`status` is that of opening the binary. Any other attribute is a question."""

    def __init__(self, path, *request, **options):
        self.process = subprocess.Popen([BUILD / "test" / "binary-probe", path, *map(str, request)], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.status = json.loads(self.process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0, f"the probe ended with {self.process.returncode}"

    def ask(self, word, *numbers):
        print(word, *numbers, 0, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def __getattr__(self, word):
        return lambda *numbers: self.ask(word, *numbers)

    def functions(self, address):
        return [frame["function"] for frame in self.frames(address)]
