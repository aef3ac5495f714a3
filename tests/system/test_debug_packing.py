"""The ways in which distributions pack debug information. Each is read, or the note names what is in the way."""

import lzma
import shutil

from debuginfod import build_id
from harness import main, need
from probe import Probe
from test_debug_files import Files


class Packing(Files):
    def obstacle(self, program):
        """None if the program's lines and types are read."""
        with Probe(program) as probe:
            seen = self.seen(probe)
            if probe.state()["debug"] == "full":
                return self.assertEqual(seen, ("old_work", 4, "struct old[3]"))
            self.assertIsNotNone(probe.obstacle())
            return probe.obstacle()

    def test_mini_debug_info(self):
        program = self.build("old")
        self.execute("objcopy", "--only-keep-debug", program, "mini")
        self.execute("objcopy", "--strip-debug", "mini")
        packed = lzma.compress((self.folder / "mini").read_bytes())
        for contents, state in (packed, "symbols"), (packed[:-40], "none"), (b"junk", "none"):
            (self.folder / "mini.xz").write_bytes(contents)
            self.execute("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program, "packed")
            self.assert_sees(self.folder / "packed", state)

    def test_zstd(self):
        program = self.build("old")
        if self.execute("objcopy", "--compress-debug-sections=zstd", program, status=None).returncode:
            self.skipTest("this objcopy cannot compress with zstd")
        if obstacle := self.obstacle(program):
            self.assertRegex(obstacle, "compressed with zstd.*objcopy --decompress-debug-sections")
            self.execute("objcopy", "--decompress-debug-sections", program)
            self.assertIsNone(self.obstacle(program))

    def test_a_package_of_split_units(self):
        need("dwp")
        program = self.build("old", "-gdwarf-4", "-gsplit-dwarf")
        self.execute("dwp", "-e", program)
        (self.folder / "old.dwo").unlink()
        self.assertRegex(self.obstacle(program) or "read", r"^read$|packed in old\.dwp.*0\.191")
        (self.folder / "old.dwp").unlink()
        self.assertIn("old.dwo, which is missing", self.obstacle(program))

    def test_dwz_with_separate_compressed_files(self):
        need("dwz")
        program = self.build("old")
        shutil.copy(program, self.folder / "twin")
        self.execute("dwz", "-m", "common.debug", "old", "twin")
        self.separate(program, "old.debug")
        for name in "old.debug", "common.debug":
            self.execute("objcopy", "--compress-debug-sections=zlib", name)
        self.assertIsNone(self.obstacle(program))
        (self.folder / "common.debug").unlink()
        self.assertIn("needs common.debug, which is missing", self.obstacle(program))

        shutil.copy(self.build("old"), self.folder / "twin")
        self.execute("dwz", "--dwarf-5", "-m", "common.debug", "old", "twin")
        self.assertIn("supplementary file", self.obstacle(program))

    def test_other_compiler_options(self):
        for flags in ["-flto"], ["-gdwarf64"], ["-gz", "-gsplit-dwarf"]:
            with self.subTest(flags):
                self.assertIsNone(self.obstacle(self.build("old", *flags)))

    def test_the_debug_file_of_another_build(self):
        self.separate(self.build("new"), "new.debug")
        program = self.build("old")
        self.separate(program, "old.debug")
        (self.folder / "new.debug").rename(self.folder / "old.debug")
        self.assertIn("old.debug belongs to another build", self.obstacle(program))

    def test_nix(self):
        program = self.build("old")
        identifier = build_id(program)
        folder = self.folder / "store/.build-id" / identifier[:2]
        folder.mkdir(parents=True)
        self.separate(program, folder / f"{identifier[2:]}.debug")
        self.assert_sees(program, "full", env={"NIX_DEBUG_INFO_DIRS": f"/absent:{self.folder}/store"})


if __name__ == "__main__":
    main()
