"""Builds the awkward programs that `compiled` cannot, in a test's folder."""

import platform
from pathlib import Path

from harness import BUILD, SOURCE, need


def program_in_go(case):
    need("go")
    case.execute("go", "build", "-o", "routines", SOURCE / "tests/awkward/routines.go",
                 env={"CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": str(BUILD / "go-cache")})
    return "./routines"


def program_of_32_bits(case, *flags):
    if platform.machine() != "x86_64" or not Path("/lib32/libc.so.6").exists():
        case.skipTest("no 32-bit libc (libc6-i386)")
    case.execute("gcc", "-m32", "-nostdlib", "-no-pie", *flags, SOURCE / "tests/awkward/narrow.c", "/lib32/libc.so.6", "-o", "narrow")
    return "./narrow"
