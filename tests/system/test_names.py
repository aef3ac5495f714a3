"""Functions, lines, variables and types, against binutils and the compilers' own offsets."""

import platform
import re
import shutil
import unittest

from harness import SOURCE, Case, compiled, main, need
from probe import Probe, instructions, output, symbols

PROGRAMS = SOURCE / "tests/binary/programs"
on_x86 = unittest.skipUnless(platform.machine() == "x86_64", "the programs stop with x86's breakpoint instruction")


def line_of(name, comment):
    return next(n for n, line in enumerate((PROGRAMS / name).read_text().splitlines(), 1) if line.endswith(comment))


def members(described):
    return {member["name"]: member for member in described["members"]}


@on_x86
class Code(Case):
    def builds(self):
        yield "gcc", ()
        yield "clang", ("-fuse-ld=lld",) if shutil.which("ld.lld") else ()
        yield "gcc", ("-gdwarf-4", "-fno-plt", "-no-pie", "-fno-pie")
        yield "gcc", ("-fcf-protection", "-Wl,-z,ibtplt")
        yield "gcc", ("-static",)
        if shutil.which("mold"):
            yield "gcc", ("-fuse-ld=mold",)

    def test_inlined_frames_and_callers(self):
        for compiler, flags in self.builds():
            program = compiled("binary/programs/calls.c", "-O2", "-g", *flags, compiler=compiler)
            with self.subTest(compiler=compiler, flags=flags), Probe(program) as probe:
                probe.stop()
                frames = [frame for call in probe.callers() for frame in call][:4]
                self.assertEqual([frame["function"] for frame in frames], ["leaf", "middle", "top", "main"])
                for frame in frames[1:]:
                    self.assertEqual(frame["line"], line_of("calls.c", "// " + frame["function"]))
                    self.assertEqual(frame["file"], str(PROGRAMS / "calls.c"))

    def test_tail_calls(self):
        for compiler, flags in self.builds():
            program = compiled("binary/programs/calls.c", "-O2", "-g", *flags, compiler=compiler)
            code = instructions(program, "--disassemble=main")

            def skipped(called, callee=0):
                after = next(after for _, _, after, text in code if text.endswith(f"<{called}>"))
                return [probe.functions(jump)[-1] for jump in probe.tail(after, callee)["jumps"]]

            with self.subTest(compiler=compiler, flags=flags), Probe(program) as probe:
                self.assertEqual(skipped("outer"), ["inner", "outer"])
                self.assertEqual(skipped("either"), ["either"])  # which of its two ways it took is not known
                self.assertEqual(skipped("to_framed", symbols(program)["framed"] + 1), ["to_framed"])
                self.assertEqual(skipped("to_framed"), [])
                self.assertEqual(skipped("hooked"), ["hooked"])

    def test_stripped_code_is_still_bounded(self):
        program = compiled("binary/programs/calls.c", "-O2", "-g")
        self.execute("strip", program, "-o", "stripped")
        with Probe(self.folder / "stripped") as probe:
            self.assertEqual(probe.state()["debug"], "none")
            for function, address, after, text in instructions(program):
                if function in ("main", "outer", "calloc@plt") and not re.search("nop|xchg", text):
                    self.assertGreater(probe.instruction(address), 0, text)
                    self.assertEqual(probe.instruction(address + 1), 0 if after > address + 1 else probe.instruction(after))
                    self.assertEqual(probe.functions(address), [function if "@" in function else None])

    def test_a_system_headers_wrapper_is_library_code(self):
        program = compiled("binary/programs/calls.c", "-O2", "-g", "-D_FORTIFY_SOURCE=2")
        call = next(address for _, address, _, text in instructions(program) if re.match("call.*memset", text))
        with Probe(program) as probe:
            self.assertEqual([(frame["function"], frame["library"]) for frame in probe.frames(call)][:2],
                             [("memset", True), ("leaf", False)])

    def test_the_c_library_has_public_names(self):
        library = output("gcc", "-print-file-name=libc.so.6").strip()
        exported = {name.split("@")[0]: address for name, address in symbols(library, "-D").items()}
        with Probe(library) as probe:
            for name in ("malloc", "calloc", "free", "read"):
                self.assertEqual(probe.frames(exported[name]), [{"function": name, "file": None, "line": 0, "library": True}])
            self.assertEqual(probe.ask("global", exported["environ"])["name"], "environ")

    def test_the_vdso(self):
        with Probe("[vdso]") as probe:
            self.assertIn("clock_gettime", {probe.functions(address)[0] for address in range(0, 8192, 4)})

    def test_32_bits(self):
        (self.folder / "small.c").write_text("short table[5];\nvoid _start(void) { table[1]++; }\n")
        self.execute("gcc", "-m32", "-g", "-nostdlib", "-static", "small.c", "-o", "small")
        known = symbols(self.folder / "small")
        with Probe(self.folder / "small") as probe:
            self.assertEqual(probe.ask("global", known["table"])["type"]["name"], "short[5]")
            self.assertEqual(probe.state(), {"debug": "full", "architecture": 0})
            self.assertEqual([(frame["function"], frame["line"]) for frame in probe.frames(known["_start"])], [("_start", 2)])


@on_x86
class Data(Case):
    def programs(self):
        for compiler in ("gcc", "clang"):
            for flags in (("-O0", "-g"), ("-O2", "-g"), ("-O2", "-gdwarf-4"), ("-O2", "-gdwarf-2")):
                program = compiled("binary/programs/data.c", *flags, PROGRAMS / "hidden.c", compiler=compiler)
                yield program, {"compiler": compiler, "flags": flags}

    def test_the_layout_of_a_global(self):
        for program, build in self.programs():
            size, *offsets = map(int, output(program, "end").split()[:-1])
            with self.subTest(**build), Probe(program) as probe:
                variable = probe.ask("global", symbols(program)["records"] + size + 1)
                self.assertEqual((variable["name"], variable["type"]["name"], variable["size"]), ("records", "struct record[4]", 4 * size))
                fields = members(variable["type"]["element"])
                self.assertEqual([fields[name]["offset"] for name in ("ranges", "", "names", "colour")], offsets)
                self.assertEqual([fields[name]["type"]["name"] for name in ("ranges", "names")], ["range[3][2]", "char **"])
                self.assertEqual(members(fields[""]["type"])["whole"]["type"]["name"], "unsigned long")
                first = 8 * (offsets[1] + 8)
                self.assertEqual([(8 * fields[name]["offset"] + fields[name]["bit"], fields[name]["bits"]) for name in ("ready", "level", "wide")],
                                 [(first, 1), (first + 1, 9), (first + 10, 40)])

    def test_what_a_running_function_can_see(self):
        def pointed():
            stop = probe.stop()
            described = probe.pointed(stop["first"], stop["second"])
            return described and described["name"], stop["first"]

        for program, build in self.programs():
            with self.subTest(**build), Probe(program) as probe:
                stop = probe.stop()
                own = probe.tls(stop["first"] - stop["tls"] + 8)
                self.assertEqual((own["name"], own["type"]["name"], own["start"]), ("own_cell", "struct cell", stop["first"] - stop["tls"]))
                static = probe.ask("global", stop["second"] - stop["bias"])
                self.assertRegex(static["name"], r"^(counter\.)?calls$")
                self.assertEqual(static["type"]["name"], "long[2]")

                address = probe.stop()["first"]
                local = probe.local(address)
                self.assertEqual((local["name"], local["start"]), ("local", address - 8))

                name, cells = pointed()
                self.assertEqual(name, "struct cell")
                self.assertEqual(probe.pointee(cells + 7 * 24 + 9)["start"], cells + 7 * 24)
                self.assertIsNone(probe.pointee(cells + 8 * 24))
                # Pointers to a member of an item, or to a field, say nothing of the block.
                self.assertEqual([pointed()[0] for _ in range(5)], [None, None, "struct item", None, "struct hidden"])

    def test_a_copied_variable_loses_its_version(self):
        program = compiled("binary/programs/calls.c", "-O2", "-g")
        address = next(address for name, address in symbols(program).items() if name.startswith("stderr"))
        with Probe(program) as probe:
            self.assertEqual(probe.ask("global", address)["name"], "stderr")


class Languages(Case):
    def test_cxx(self):
        for compiler, flags in (("g++", ["-g"]), ("clang++", ["-g"]), ("g++", ["-gdwarf-4", "-fdebug-types-section"])):
            program = compiled("binary/programs/classes.cc", "-O1", *flags, compiler=compiler)
            known = symbols(program, "-C")
            with self.subTest(compiler=compiler, flags=flags), Probe(program) as probe:
                def outermost(pattern):
                    frame = probe.frames(next(known[name] for name in known if re.search(pattern, name)))[-1]
                    return frame["function"], frame["library"]

                self.assertEqual(outermost("label"), ("core::Box<short>::label", False))
                self.assertRegex(outermost(r"order\(.*::operator\(\)\(int, int\)")[0], r"order.*::operator\(\)$")
                self.assertEqual(outermost("^void std::__introsort_loop")[1], True)
                box = probe.ask("global", known["core::box"])
                self.assertEqual((box["name"], box["type"]["name"]), ("core::box", "core::Box<short>"))
                self.assertEqual([(member["name"], member["offset"], member["type"]["name"]) for member in box["type"]["members"]],
                                 [("", 0, "core::Named"), ("", 16, "core::Weighed"), ("content", 24, "short[3]")])
                self.assertNotIn("made", members(box["type"]["members"][0]["type"]))

    def test_rust(self):
        program = compiled("binary/programs/enums.rs", "-g")
        known = symbols(program)
        with Probe(program) as probe:
            def address(word):
                return next(known[name] for name in known if word in name)

            self.assertEqual([(frame["function"], frame["library"]) for frame in probe.frames(address("4area"))], [("enums::geometry::area", False)])
            self.assertTrue(probe.frames(address("lang_start"))[-1]["library"])
            self.assertTrue(probe.frames(address("__rust_alloc"))[-1]["library"])
            shapes = probe.ask("global", address("SHAPES"))
            self.assertEqual((shapes["name"], shapes["type"]["name"]), ("enums::SHAPES", "[enums::Shape; 2]"))
            variants = members(shapes["type"]["element"])
            self.assertEqual(list(variants), ["(tag)", "Dot", "Circle", "Box"])
            self.assertEqual(members(variants["Circle"]["type"])["0"]["offset"], 8)
            self.assertEqual(members(variants["Box"]["type"])["height"]["offset"], 12)


if __name__ == "__main__":
    main()
