"""The variables that allocating code gives its blocks to, against what the programs' comments say."""

import platform
import re
import unittest

from harness import Case, main
from probe import Probe, trapping_program


@unittest.skipUnless(platform.machine() == "x86_64", "the programs stop with x86's breakpoint instruction")
class Holders(Case):
    def check(self, name, *flags, compiler=None):
        program, lines = trapping_program(name, *flags, compiler=compiler)
        expected = {number: match[1] for number, line in enumerate(lines, 1)
                    if (match := re.search(r"[;,)] +(?://|!) (.*)", line))}
        found = {}
        with Probe(program) as probe:
            while probe.stop():
                frames = [frame for call in probe.callers() for frame in call if not frame["library"]]
                line = next((frame["line"] for frame in frames
                             if frame["line"] in expected and frame["file"].endswith(name)), None)
                if line:
                    found.setdefault(line, set()).add(" or ".join(sorted(probe.holders())))
        wrong = []
        for line, wanted in expected.items():
            right = {wanted[:-1], ""} if wanted.endswith("?") else {wanted}
            # A compiler may peel or unroll a loop, which makes its index a number.
            names = {re.sub(r"\[\d+]", "[i]", each) if "[i]" in wanted else each for each in found.get(line, ["?"])}
            if not names <= right:
                wrong.append(f"{name}:{line}: {names}, not {wanted}")
        self.assertFalse(wrong, "\n" + "\n".join(wrong))

    def test_c(self):
        for compiler in ("gcc", "clang"):
            for flags in (["-O0", "-g"], ["-O2", "-g"], ["-O2", "-gdwarf-4", "-no-pie", "-fno-pie"]):
                with self.subTest(compiler=compiler, flags=flags):
                    self.check("holders.c", *flags, compiler=compiler)

    def test_cxx(self):
        for compiler in ("g++", "clang++"):
            for level in ("-O0", "-O2"):
                with self.subTest(compiler=compiler, level=level):
                    self.check("holders.cc", level, "-g", compiler=compiler)

    def test_rust(self):
        for flags in (["-g"], ["-O", "-g"]):
            with self.subTest(flags=flags):
                self.check("holders.rs", *flags)

    def test_fortran(self):
        for level in ("-O0", "-O2"):
            with self.subTest(level=level):
                self.check("holders.f90", level, "-g")


if __name__ == "__main__":
    main()
