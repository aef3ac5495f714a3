"""The types of heap blocks, against what the programs' comments say."""

import platform
import re
import unittest

from harness import Case, main
from probe import Probe, instructions, trapping_program


@unittest.skipUnless(platform.machine() == "x86_64", "the programs stop with x86's breakpoint instruction")
class HeapTypes(Case):
    def check(self, name, *flags, compiler=None):
        program, lines = trapping_program(name, *flags, compiler=compiler)
        expected = {number: match[1] for number, line in enumerate(lines, 1)
                    if (match := re.search(r"[;)}] +// (.*)", line)) and "namespace" not in line}
        found = {}
        with Probe(program) as probe:
            while probe.stop():
                site = probe.site()
                frames = [frame for call in site["frames"] for frame in call if not frame["library"]]
                line = next((frame["line"] for frame in frames if frame["line"] in expected), None)
                found.setdefault(line, site["type"]["name"] if site["type"] else "none")
        wrong = []
        for line, wanted in expected.items():
            pattern = wanted[:-1] + "|none" if wanted.endswith("?") else wanted
            if not re.fullmatch(pattern, found.get(line, "no allocation")):
                wrong.append(f"{name}:{line}: {found.get(line)}, not {wanted}")
        self.assertFalse(wrong, "\n" + "\n".join(wrong))

    def test_c(self):
        for compiler in ("gcc", "clang"):
            for flags in (["-O0", "-g"], ["-O2", "-g"], ["-O2", "-gdwarf-4", "-no-pie", "-fno-pie"]):
                with self.subTest(compiler=compiler, flags=flags):
                    self.check("allocations.c", *flags, compiler=compiler)

    def test_a_chunk_has_a_fixed_size_even_if_that_lay_on_the_stack(self):
        for level in ("-O0", "-O2"):
            program, _ = trapping_program("chunks.c", level, "-g")
            with self.subTest(level=level), Probe(program) as probe:
                found = {function: probe.keeping(after - 1) for function, _, after, text in instructions(program)
                         if re.match(r"call.*<malloc", text) and function in ("pass_on", "keep", "grow_pool")}
                self.assertEqual(found, {"pass_on": "not kept", "keep": "kept", "grow_pool": "chunk"})

    def test_cxx(self):
        for compiler in ("g++", "clang++"):
            for level in ("-O0", "-O2"):
                with self.subTest(compiler=compiler, level=level):
                    self.check("allocations.cc", level, "-g", compiler=compiler)

    def test_rust(self):
        for flags in (["-g"], ["-O", "-g"]):
            with self.subTest(flags=flags):
                self.check("allocations.rs", *flags)


if __name__ == "__main__":
    main()
