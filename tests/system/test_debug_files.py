"""Finding the right binary and its debug information, and surviving the wrong or damaged ones."""

import errno
import os
import random
import re
import shutil
import subprocess

from debuginfod import build_id, serve
from harness import BUILD, SOURCE, Case, compiled, main, need
from probe import Probe, instructions, output, symbols
from services import need_namespaces

PROGRAM = """
#include <unistd.h>
struct %(name)s { long first, second, third; } %(name)s_table[3];
int %(name)s_work(int index) { return %(name)s_table[index].second++; }
int main(int count, char **words) { char byte; return write(1, "\\n", 1) + read(0, &byte, 1) + %(name)s_work(count); }
"""


class Files(Case):
    def build(self, name, *flags, compiler="gcc"):
        """A program whose names all begin with `name`. Their addresses go to self.known."""
        need(compiler)
        (self.folder / f"{name}.c").write_text(PROGRAM % {"name": name})
        self.execute(compiler, "-g", *flags, "-c", f"{name}.c")
        self.execute(compiler, *flags, f"{name}.o", "-o", name)
        self.known = symbols(self.folder / name)
        return self.folder / name

    def separate(self, program, debug):
        self.execute("objcopy", "--only-keep-debug", program, debug)
        self.execute("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)

    def seen(self, probe):
        """A function's name and line, and a variable's type."""
        frame = probe.frames(self.known["old_work"])[0]
        variable = probe.ask("global", self.known["old_table"])
        return frame["function"], frame["line"], variable and variable["type"] and variable["type"]["name"]

    def assert_sees(self, program, state, *request, **options):
        expected = {"full": ("old_work", 4, "struct old[3]"), "symbols": ("old_work", 0, None), "none": (None, 0, None)}
        with Probe(program, *request, **options) as probe:
            self.assertEqual(probe.status, 0)
            seen = self.seen(probe)
            self.assertEqual(probe.state()["debug"], state)
        if state == "damaged":
            self.assertEqual((seen[0], seen[2]), ("old_work", None))
        else:
            self.assertEqual(seen, expected[state])


class DebugInformation(Files):
    def test_a_debuglink_leads_only_to_the_matching_file(self):
        for flag in ("-Wl,--build-id", "-Wl,--build-id=none"):
            with self.subTest(flag):
                self.separate(self.build("new", flag), "new.debug")
                program = self.build("old", flag)
                (self.folder / ".debug").mkdir(exist_ok=True)
                self.separate(program, ".debug/old.debug")
                self.assert_sees(program, "full")
                (self.folder / "new.debug").rename(self.folder / ".debug/old.debug")
                self.assert_sees(program, "none")

    def test_compressed_sections(self):
        for style in ("zlib-gabi", "zlib-gnu"):
            with self.subTest(style):
                self.assert_sees(self.build("old", f"-Wl,--compress-debug-sections={style}"), "full")

    def test_split_dwarf(self):
        for compiler in ("gcc", "clang"):
            for version in ("-gdwarf-4", "-gdwarf-5"):
                with self.subTest(compiler=compiler, version=version):
                    program = self.build("old", version, "-gsplit-dwarf", compiler=compiler)
                    self.assert_sees(program, "full")
                    with Probe(program) as probe:
                        probe.frames(self.known["main"])
                        os.truncate(self.folder / "old.dwo", 0)
                        self.assertEqual(self.seen(probe), ("old_work", 4, "struct old[3]"))
                    self.assert_sees(program, "damaged")
                    (self.folder / "old.dwo").unlink()
                    os.mkfifo(self.folder / "old.dwo")
                    self.assert_sees(program, "damaged")
                    (self.folder / "old.dwo").unlink()

    def test_dwz(self):
        need("dwz")
        program = self.build("old")
        shutil.copy(program, self.folder / "twin")
        self.execute("dwz", "-m", "common.debug", "old", "twin")
        self.assert_sees(program, "full")
        (self.folder / "common.debug").unlink()
        os.mkfifo(self.folder / "common.debug")
        self.assert_sees(program, "damaged")

    def test_debuginfod_is_asked_only_when_set_up(self):
        program = self.build("old")
        url = serve(self, program)
        settings = {"DEBUGINFOD_CACHE_PATH": str(self.folder / "cache")}
        self.assert_sees(program, "none", env=settings)
        settings["DEBUGINFOD_URLS"] = url
        self.assert_sees(program, "full", env=settings)
        self.execute("strip", self.build("old", "-O1"))
        self.assert_sees(program, "none", env=settings)

    def test_seeded_damage_costs_only_names(self):
        generator = random.Random(7)
        # The same bytes wherever the project lies, so that the seed gives the same damage.
        anywhere = "-g", f"-ffile-prefix-map={SOURCE}=.", "-fdebug-prefix-map=" + os.getcwd() + "=."
        for program in (compiled("binary/programs/allocations.c", "-O2", *anywhere),
                        compiled("binary/programs/classes.cc", "-O1", *anywhere, compiler="clang++")):
            image = program.read_bytes()
            sections = [(int(start, 16), int(size, 16)) for name, start, size in
                        re.findall(r"\] (\S+) +\S+ +\w{16} (\w+) (\w+)", output("readelf", "-SW", program))
                        if re.search("debug|sym|str|eh_frame|rela|dynamic|text", name)]
            sections += [(0, 1024), (len(image) - 2560, 2560)]  # the headers
            calls = [address for _, address, _, text in instructions(program) if re.search("alloc|_Znw", text)]
            questions = "state\n" + "".join(f"frames {at}\nallocated {at}\ntail {at + 5}\n" for at in calls[:30])
            questions += "".join(f"global {at}\n" for at in symbols(program).values())
            for turn in range(int(os.environ.get("DAMAGE_ROUNDS", 60))):
                damaged = bytearray(image)
                start, size = sections[turn % len(sections)]
                for _ in range(generator.choice([1, 4, 30])):
                    damaged[start + generator.randrange(size)] = generator.choice([0, 1, 0xff, generator.randrange(256)])
                (self.folder / "damaged").write_bytes(damaged)
                with self.subTest(program=program.name, turn=turn):
                    # libelf itself leaks on some damage.
                    self.execute(BUILD / "test/binary-probe", "damaged", input=questions, timeout=20,
                                 env={"ASAN_OPTIONS": "detect_leaks=0"})

    def test_unreadable_dwarf_leaves_the_symbols(self):
        program = self.build("old")
        (self.folder / "junk").write_bytes(b"\xfe" * 200)
        self.execute("objcopy", "--update-section", ".debug_info=junk", program)
        self.assert_sees(program, "damaged")
        self.execute("strip", "-g", program)
        self.assert_sees(program, "symbols")

    def test_a_string_section_without_its_last_nul_is_damage(self):
        for section in ".debug_str", ".debug_line_str":
            program = self.build("old")
            self.execute("objcopy", "--dump-section", f"{section}=strings", program)
            (self.folder / "strings").write_bytes((self.folder / "strings").read_bytes()[:-1] + b"x")
            self.execute("objcopy", "--update-section", f"{section}=strings", program)
            self.assert_sees(program, "damaged")


class Identity(Files):
    def start(self, *command):
        """Runs a program until the test ends. Gives its pid and its executable mapping."""
        process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(process.communicate)
        self.assertTrue(process.stdout.readline())
        with open(f"/proc/{process.pid}/maps") as maps:
            start, end, inode = re.search(r"(\w+)-(\w+) r-xp \w+ \S+ (\d+)", maps.read()).groups()
        return process.pid, "0x" + start, "0x" + end, inode

    def test_a_replaced_program_is_read_through_its_process(self):
        newer, program = self.build("new"), self.build("old")
        identifier = build_id(program)
        pid, start, end, inode = self.start(program)
        newer.rename(program)
        for path in (program, f"{program} (deleted)"):
            for request in ([pid, start, end, inode], [pid, 0, 0, inode], [pid, 0, 0, 0, identifier]):
                self.assert_sees(path, "full", *request)
            for request in ([0, 0, 0, inode], [0, 0, 0, 0, identifier]):
                with Probe(path, *request) as probe:
                    self.assertEqual(probe.status, -errno.ESTALE)

    def test_another_mount_namespace(self):
        need_namespaces("-rm")
        (self.folder / "mounted").mkdir()
        self.build("new").rename(self.folder / "mounted/old")
        program = self.build("old")
        identifier = build_id(program)
        (self.folder / "debug/.build-id" / identifier[:2]).mkdir(parents=True)
        self.separate(program, f"debug/.build-id/{identifier[:2]}/{identifier[2:]}.debug")
        pid, _, _, inode = self.start("unshare", "-rm", "sh", "-c", "mount -t tmpfs none mounted && cp old mounted && "
                                      "mount --bind debug /usr/lib/debug && exec mounted/old")
        self.assert_sees(self.folder / "mounted/old", "full", pid, 0, 0, inode)

    def test_a_file_rewritten_in_place_gives_no_new_names(self):
        newer = self.build("new").read_bytes()
        for contents in (newer, b""):
            for read_first in (False, True):
                program = self.build("old")
                os.utime(program, (1, 1))
                with self.subTest(size=len(contents), read_first=read_first), Probe(program) as probe:
                    if read_first:
                        self.seen(probe)
                    program.write_bytes(contents)
                    self.assertEqual(self.seen(probe), ("old_work", 4, "struct old[3]") if read_first else (None, 0, None))
                    self.assertEqual(probe.instruction(self.known["main"]), 0)

    def test_a_large_file_rewritten_in_place_gives_no_names(self):
        newer = self.build("new").read_bytes()
        for contents, size in (newer, 40 << 20), (b"", 0):
            program = self.build("old")
            os.truncate(program, 40 << 20)
            os.utime(program, (1, 1))
            with Probe(program) as probe:
                self.assertEqual(self.seen(probe), ("old_work", 4, "struct old[3]"))
                program.write_bytes(contents)
                os.truncate(program, size)
                self.assertEqual(self.seen(probe), (None, 0, None))

    def test_what_is_not_an_elf_file(self):
        os.mkfifo(self.folder / "pipe")
        for path, code in ((self.folder / "pipe", errno.ENOEXEC), (self.folder, errno.ENOEXEC), (SOURCE / "Makefile", errno.ENOEXEC),
                           (self.folder / "absent", errno.ENOENT)):
            with Probe(path) as probe:
                self.assertEqual(probe.status, -code, path)


if __name__ == "__main__":
    main()
