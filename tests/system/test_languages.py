"""OpenMP's regions, Fortran, and code that a compiler or linker merged or dropped."""

import platform
import re
import subprocess
import unittest

from harness import SOURCE, Case, compiled, main, need
from probe import Probe, instructions, symbols

PROGRAMS = SOURCE / "tests/binary/programs"
on_x86 = unittest.skipUnless(platform.machine() == "x86_64", "the tests read x86's calls")


def calls(program, pattern):
    """The last byte and the target of each call to a name that matches."""
    return [(after - 1, int(match[1], 16)) for _, _, after, text in instructions(program)
            if (match := re.match(rf"call +(\w+) <{pattern}", text))]


class OpenMP(Case):
    def test_a_region_has_the_name_of_its_function(self):
        expected = {number: match[1] for number, line in enumerate((PROGRAMS / "regions.cc").read_text().splitlines(), 1)
                    if (match := re.search(r"; // (.*)", line))}
        for compiler, level in ("g++", "-O2"), ("clang++", "-O2"), ("clang++", "-O0"):
            with self.subTest(compiler=compiler, level=level):
                need(compiler)
                if subprocess.run([compiler, "-fopenmp", "-xc", "-", "-o", "/dev/null"], input=b"int main(){}", capture_output=True).returncode:
                    self.skipTest(f"{compiler} has no OpenMP library")
                program = compiled("binary/programs/regions.cc", level, "-g", "-fopenmp", compiler=compiler)
                found = {}
                with Probe(program) as probe:
                    for _, address, _, text in instructions(program):
                        frames = probe.frames(address)
                        if frames[0]["line"] in expected and not re.search("nop|xchg", text):
                            found.setdefault(frames[0]["line"], set()).add(frames[0]["function"])
                self.assertEqual(found, {line: {name} for line, name in expected.items()})

    def test_symbols_alone(self):
        names = {"_ZN6solver5relaxEPKdi._omp_fn.0": "solver::relax", "_ZL4stepv.omp_outlined_debug__.4": "step",
                 "main.omp_outlined": "main", "__grid_MOD_sweep._omp_fn.12": "grid::sweep", "grid_mp_sweep_": "grid::sweep",
                 "_QMgridFsweepPinner..omp_par": "grid::sweep::inner", "_QPsolve": "solve", "_Quit": "_Quit", "lock_mp_list": "lock_mp_list"}
        (self.folder / "names.s").write_text("".join(f'.type {name},@function\n{name}: nop\n.size {name},.-{name}\n' for name in names))
        self.execute("gcc", "-shared", "-nostdlib", "names.s", "-o", "names.so")
        with Probe(self.folder / "names.so") as probe:
            known = symbols(self.folder / "names.so")
            self.assertEqual({name: probe.functions(known[name])[0] for name in names}, names)


class Fortran(Case):
    def program(self, level="-O2"):
        return compiled("binary/programs/modules.f90", level, "-g", "-fopenmp")

    def test_variables_and_types(self):
        known = symbols(self.program())
        with Probe(self.program()) as probe:
            def described(address):
                variable = probe.ask("global", address)
                return variable["name"], variable["type"]["name"], variable["type"]["size"]

            self.assertEqual(described(known["__grid_MOD_weights"]), ("grid::weights", "real(8)(400,30)", 96000))
            self.assertEqual(described(known["__grid_MOD_halo"]), ("grid::halo", "type(cell)(0:9,-2:3)", 60 * 256))
            self.assertEqual(described(known["__grid_MOD_cells"]), ("grid::cells", "type(cell)(:)", 64))
            self.assertEqual(described(known["work_"] + 799), ("/work/ u", "real(8)(100)", 800))
            self.assertEqual(described(known["work_"] + 800), ("/work/ v", "real(8)(200)", 1600))
            self.assertEqual(probe.ask("global", known["__grid_MOD_weights"])["type"]["element"]["size"], 400 * 8)
            self.assertEqual([(member["name"], member["type"]["name"]) for member in probe.ask("global", known["__grid_MOD_domain"])["type"]["members"]],
                             [("n", "integer(4)"), ("heights", "real(8)(:,:)"), ("first", "type(cell), pointer"), ("label", "character(12)"), ("any", "class(cell)")])
            self.assertEqual({probe.functions(address)[-1] for name, address in known.items() if "_omp_fn" in name}, {"grid::setup", "simulate"})

    @on_x86
    def test_an_allocatable_types_its_block(self):
        for level in "-O0", "-O2":
            program = self.program(level)
            with self.subTest(level), Probe(program) as probe:
                types = {probe.allocated(call)["type"]["name"] for call, _ in calls(program, "malloc")
                         if probe.functions(call)[0] == "grid::setup"}
                self.assertEqual(types, {"type(cell)", "real(8)"})


@on_x86
class MergedAndDropped(Case):
    def test_merged_functions_are_told_apart_by_their_callers(self):
        lines = (PROGRAMS / "twins.c").read_text().splitlines()
        for compiler, linker, flags in (("clang", "ld.lld", ["-fuse-ld=lld", "-Wl,--icf=safe"]), ("gcc", "ld.gold", ["-fuse-ld=gold", "-Wl,--icf=all"]),
                                        ("gcc", "mold", ["-fuse-ld=mold", "-Wl,--icf=all", "-gdwarf-4"]),
                                        ("gcc", "ld", ["-DLINKAGE=static __attribute__((noinline))"])):
            with self.subTest(flags=flags):
                need(linker)
                program = compiled("binary/programs/twins.c", "-O2", "-g", "-ffunction-sections", *flags, compiler=compiler)
                with Probe(program) as probe:
                    seen = set()
                    for call, target in calls(program, "new_"):
                        self.assertEqual(probe.functions(target), ["new_apples or new_invoices"])
                        frame = probe.frames(target + 1, call)[0]
                        seen.add((frame["function"], probe.allocated(call)["type"]["name"]))
                        if frame["line"]:
                            self.assertIn(frame["function"], [line for line in lines[:frame["line"]] if line.startswith("LINKAGE")][-1])
                    self.assertEqual(seen, {("new_apples", "struct apple"), ("new_invoices", "struct invoice")})
                    self.assertEqual([probe.allocated(call) for call, _ in calls(program, "malloc")], [{"type": None, "passed_on": True}])
                    if alias := symbols(program).get("words_in"):
                        self.assertEqual(probe.functions(alias), ["count_words"])

    def test_a_function_that_was_merged_and_then_inlined(self):
        program = compiled("binary/programs/twins.c", "-O2", "-g", "-DLINKAGE=static")
        with Probe(program) as probe:
            call = next(call for call, _ in calls(program, "malloc") if "new_invoices()" in
                        (PROGRAMS / "twins.c").read_text().splitlines()[probe.frames(call)[-1]["line"] - 1])
            self.assertIn("new_invoices", probe.functions(call)[0])
            self.assertIn((probe.allocated(call)["type"] or {"name": None})["name"], ("struct invoice", None))

    def test_the_lines_of_dropped_code_hide_nothing(self):
        (self.folder / "dropped.c").write_text("volatile long cells[8];\nint main(void)\n{\n" + "cells[1] += cells[2];\n" * 20 + "}\n"
                                               "void unused(void)\n{\n" + "cells[3]++;\n" * 900 + "}\n")
        self.execute("gcc", "-O1", "-g", "-ffunction-sections", "-Wl,--gc-sections", "-pie", "-fpie", "dropped.c", "-o", "dropped")
        with Probe(self.folder / "dropped") as probe:
            stores = [address for _, address, _, text in instructions(self.folder / "dropped", "--disassemble=main") if re.match(r"mov +%\w+,0x", text)]
            self.assertEqual([probe.frames(address)[0]["line"] for address in stores], list(range(4, 24)))


if __name__ == "__main__":
    main()
