"""How reports use the variables of heap objects, in recordings whose contents are known."""

import zlib

from harness import Case, main
from recordings import EXACT, HEAP, WRITE, Recording

OBJECT, SOURCE_FILE, HOLDER, ALLOCATED = 8, 14, 18, 19


def held(recording, site, samples, variable, owner=None):
    recording.data(site, samples)
    recording.add(HOLDER, recording.ids[OBJECT], variable, owner)
    return recording


class VariableNames(Case):
    def test_the_last_holder_and_the_largest_size_count(self):
        recording = held(Recording(), [("fill", 7)], 100, "Mesh::heights", "Mesh::")
        recording.add(HOLDER, 1, "mesh->heights", "mesh->", "main", "std::vector<double>")
        for size in (4096, 1), (12288, 3), (8192, 2):
            recording.add(ALLOCATED, 1, *size)
        recording.data([("load", 9)], 50).save(self.folder / "stallmap.rec")
        keys = "name", "variable", "owner", "declared_in", "variable_type", "allocated_bytes", "blocks"
        self.assertEqual([[each[key] for key in keys] for each in self.json("report")["objects"]],
                         [["fill:7", "mesh->heights", "mesh->", "main", "std::vector<double>", 12288, 3],
                          ["load:9", None, None, None, None, None, None]])
        self.assertRegex(self.stallmap("report").stdout, r"67%  mesh->heights .*fill:7 +3×4 KiB")

    def test_two_sites_with_one_variable_name_differ(self):
        recording = held(held(Recording(), [("load", 7)], 60, "buffer"), [("save", 9)], 40, "buffer")
        recording.save(self.folder / "stallmap.rec")
        folded = self.stallmap("report", "--format", "folded").stdout
        self.assertIn("buffer from load:7", folded)
        self.assertIn("buffer from save:9", folded)

    def test_two_blocks_of_one_site_differ(self):
        recording = Recording()
        made, code = recording.define(OBJECT, HEAP, 1, None, None, 0, [("main", "prog.c", 10)]), recording.code("work")
        recording.add(HOLDER, made, "tallies[1]")
        recording.add(ALLOCATED, made, 16, 2)
        for n in range(400):
            recording.sample(code, EXACT, 1 + n % 2, WRITE, 0x10000 + n % 2 * 32, 0, 8, made)
        recording.save(self.folder / "stallmap.rec")
        report = self.json("report")
        self.assertEqual({(each["tid"], each["variable"], each["block"]) for each in report["sharing"][0]["accesses"]},
                         {(100, "tallies[i]", 1), (101, "tallies[i]", 2)})
        for text in "tallies[i]+0 in block 1 (thread 100", "tallies[i]+0 in block 2 (thread 101":
            self.assertIn(text, report["advice"][0]["evidence"])

    def test_a_diff_follows_a_variable_to_another_function(self):
        held(held(Recording(), [("main", 5)], 300, "left"), [("main", 6)], 300, "right").save(self.folder / "a.rec")
        held(held(Recording(), [("one", 9)], 300, "right"), [("two", 4)], 300, "left").save(self.folder / "b.rec")
        self.assertEqual({(each["variable"], each["before"]["name"], each["after"]["name"])
                          for each in self.json("diff", "a.rec", "b.rec")["objects"]},
                         {("left", "main:5", "two:4"), ("right", "main:6", "one:9")})

    def test_without_a_variable_the_line_is_shown_while_it_is_the_same(self):
        text = b"int main(void) {\r\n\tconsume(malloc(size));  \r\n}\r\n"
        (self.folder / "prog.c").write_bytes(text)
        recording = Recording()
        recording.add(SOURCE_FILE, "prog.c", len(text), zlib.crc32(text))
        recording.data([("main", 2)], 100).save(self.folder / "stallmap.rec")
        self.assertEqual(self.json("report")["objects"][0]["source_line"], "consume(malloc(size));")
        self.assertIn(" consume(malloc(size));\n", self.stallmap("report").stdout)
        for kind in "text", "json", "html":
            self.assertNotIn("consume", self.stallmap("report", "--no-source", "--format", kind).stdout)
        (self.folder / "prog.c").write_bytes(text.replace(b"size", b"more"))
        self.assertIsNone(self.json("report")["objects"][0]["source_line"])


if __name__ == "__main__":
    main()
