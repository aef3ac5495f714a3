"""What an HTML report holds, and above all which source. slow_browser.py checks what it shows."""

import os
import pty
import subprocess

import harness
from profiling import need_timer
from recordings import EXACT, HEAP, READ, Recording
from shop import ORDERS, SOURCE_TEXT, TABLE, embedded, mesh, note_source, shop

HTML = ("--format", "html")


class Case(harness.Case):
    def document(self, *arguments, **options):
        return embedded(self.stallmap("report", *arguments, *HTML, **options).stdout)


class Contents(Case):
    def setUp(self):
        super().setUp()
        shop().save(self.folder / "stallmap.rec", seconds=2)

    def test_a_sweep_is_a_diagonal(self):
        heat = self.document()["objects"][0]["heat"]
        self.assertEqual((heat["points"], heat["bands"]), (500, [{"start": hex(ORDERS + 8), "rows": len(heat["rows"])}]))
        columns = len(heat["rows"][0])
        cells = {(row, column) for row, text in enumerate(heat["rows"]) for column, cell in enumerate(text) if cell != "?"}
        offsets = [(n << 19) + (0 if n % 5 < 3 else 192) for n in range(500)]
        self.assertEqual(cells, {(offset // heat["row_bytes"], n * columns // 2000) for n, offset in enumerate(offsets)})

    def test_distant_addresses_get_a_band_each(self):
        [heat] = [each["heat"] for each in self.document()["objects"] if each["name"] == "table"]
        self.assertEqual(heat["bands"], [{"start": hex(TABLE), "rows": 1}, {"start": hex(TABLE + (1 << 40)), "rows": 1}])

    def test_a_struct_that_ends_in_a_flexible_array_is_no_array(self):
        made = Recording().data([("plain", 1)], 20, "struct plain")
        long = made.define(6, 0, "long", 8)
        members = [("count", long, 0), ("items", made.define(6, 3, "long[]", 0, long), 8)]
        variable = made.define(7, None, made.define(6, 1, "struct list", 8, 0, members))
        made.sample(made.code("f"), EXACT, 1, READ, 4096, 0, 4096, made.define(8, HEAP, 1, None, None, 0, [("list", "a.c", 1)]), variable)
        objects = self.document(made.save(self.folder / "types.rec"))["objects"]
        self.assertEqual([each["type"] for each in objects], ["struct plain[]", "struct list"])

    def test_top_limits_the_pages_but_not_the_list(self):
        document = self.document("--top", 1)
        self.assertEqual([each["name"] for each in document["objects"]], ["load:10"])
        self.assertEqual([each[0] for each in document["brief_objects"]], ["stats", "table"])
        self.assertIsNone(document["sharing"][0]["accesses"][0]["link"])

    def test_a_saved_mesh_is_told_apart_by_content(self):
        (self.folder / "counts").write_text("\ufeff\r\n" + mesh())
        tiles = self.document("counts", "stallmap.rec")["mesh"]["sockets"][0]["tiles"]
        self.assertEqual(tiles[2]["traffic"]["bl"]["down"], 9000)
        self.assert_refuses(["report", "counts", "stallmap.rec"], "counts is a saved mesh", status=2)
        self.assert_refuses(["report", "counts", *HTML], "beside a recording", status=2)
        self.assert_refuses(["report", "counts", "counts", "stallmap.rec", *HTML], "one saved mesh", status=2)
        (self.folder / "other.json").write_text("{}")
        (self.folder / "old.html").write_text("kept")
        self.assert_refuses(["report", "other.json", "stallmap.rec", *HTML, "-o", "old.html"], "not from `stallmap mesh`")
        self.assertEqual((self.folder / "old.html").read_text(), "kept")

    def test_wrong_usage(self):
        self.assert_refuses(["report", *HTML, "--source", "absent"], "absent", status=2)
        self.assert_refuses(["report", "--source", "."], "--format html", status=2)
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        for command in ["report", *HTML], ["report", "--format", "pprof"], ["run", *HTML, "true"]:
            done = subprocess.run([harness.STALLMAP, *command], cwd=self.folder, stdout=ends[1], stderr=ends[1], timeout=60)
            self.assertEqual(done.returncode, 2)


class Source(Case):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "tree" / "src" / "shop.c"
        self.file.parent.mkdir(parents=True)
        self.file.write_text(SOURCE_TEXT)

    def source(self, path, *arguments, noted=SOURCE_TEXT, newer=False, name="stallmap.rec"):
        recording = shop(path)
        if noted:
            note_source(recording, path, noted, newer)
        recording.save(self.folder / name)
        page = self.stallmap("report", name, *arguments, *HTML).stdout
        [source] = [each for each in embedded(page)["sources"] if each["path"] == str(path)]
        self.assertEqual("line_20" in page, "lines" in source)
        return source

    def test_only_the_lines_near_those_named_are_embedded(self):
        source = self.source(self.file)
        near = {line + step for line in (10, 20, 21, 50, 70, 90) for step in range(-4, 5)}
        self.assertEqual(source["lines"], {str(line): f"int line_{line};" for line in near})
        self.assertIsNone(source["unchecked"])
        self.assertNotIn("line_20", self.stallmap("report", *HTML, "--no-source").stdout)

    def test_as_editors_save_it(self):
        text = "\ufeff" + SOURCE_TEXT.replace("\n", "\r\n").replace("int ", "int\t").rstrip()
        self.file.write_bytes(text.encode())
        self.assertEqual(self.source(self.file, noted=text)["lines"]["20"], "int line_20;")

    def test_a_file_that_is_not_the_one_compiled_is_left_out(self):
        for arguments in [], ["--source", "tree"]:
            self.assertIn("has changed", self.source(self.file, *arguments, noted=SOURCE_TEXT.upper())["missing"])
            self.assertIn("newer than the program", self.source(self.file, *arguments, newer=True)["missing"])
        self.source(self.file, noted=SOURCE_TEXT.upper(), name="other.rec")
        self.assertIn("different versions", self.source(self.file, "other.rec")["missing"])
        self.file.write_text(SOURCE_TEXT[:600])
        self.assertIn("too short", self.source(self.file, "--source", "tree", noted=None)["missing"])

    def test_a_moved_tree_is_found_by_its_checksum(self):
        self.assertIn("not found", self.source("/built/in/src/shop.c")["missing"])
        self.assertIsNone(self.source("/built/in/src/shop.c", "--source", "tree")["unchecked"])
        self.assertIsNone(self.source("/built/in/tree/src/shop.c")["unchecked"])

    def test_naming_a_file_is_not_enough(self):
        self.assertIn("--source", self.source(self.file, noted=None)["missing"])
        self.assertEqual(self.source("/built/in/src/shop.c", "--source", "tree", noted=None)["unchecked"], str(self.file.resolve()))

    def test_nothing_leads_out_of_the_named_folder(self):
        (self.folder / "tr").mkdir()
        (self.folder / "tr" / "link.c").symlink_to(self.file)
        for path in self.file, "../tree/src/shop.c", "link.c":
            self.assertNotIn("lines", self.source(path, "--source", "tr", noted=None))

    def test_only_source_code_is_read(self):
        (self.folder / "key").write_text(SOURCE_TEXT)
        (self.folder / "link.c").symlink_to("key")
        os.mkfifo(self.folder / "pipe.c")
        for name in "key", "link.c", "pipe.c":
            self.assertIn("as source code", self.source(self.folder / name, "--source", ".")["missing"])

    def test_the_recorder_notes_the_source(self):
        need_timer()
        self.file.write_text("volatile long counter;\nint main(void) { for (long i = 0; i < 1L << 26; i++) counter *= 3; }\n")
        self.execute("gcc", "-g", "-O1", self.file, "-o", "program")

        def ours(document):
            return next(each for each in document["sources"] if each["path"] == str(self.file))

        def run():
            return ours(embedded(self.stallmap("run", "--method", "timer", *HTML, "./program").stderr))

        self.assertEqual(run()["lines"]["1"], "volatile long counter;")
        self.file.write_text("\n" + self.file.read_text())
        self.assertIn("has changed", ours(self.document())["missing"])
        os.utime(self.folder / "program", (0, self.file.stat().st_mtime - 5))
        self.assertIn("newer than the program", run()["missing"])


harness.main()
