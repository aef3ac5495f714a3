"""Rows name the right winner, in a reader's words, on recordings made up so that the answer is certain."""

from harness import Case, main
from recordings import EXACT, GLOBAL, IN_DOUBT, NO_ACCESS, READ, WRITE, Recording


class Wording(Case):
    def waits_for(self, *instructions):
        """Each instruction of one line is an array's name or a finding, and its samples."""
        made, arrays = Recording(), {}
        for what, samples in instructions:
            code = made.code("work")
            if isinstance(what, str) and what not in arrays:
                arrays[what] = made.define(8, GLOBAL, 1, what)
            for n in range(samples):
                if what in arrays:
                    made.sample(code, EXACT, 1, READ, arrays[what] << 24 | n << 6, n << 6, 1 << 20, arrays[what])
                else:
                    made.sample(code, what)
        made.save(self.folder / "stallmap.rec")
        return self.stallmap("report", "--by", "code").stdout.split("prog.c:1")[1].splitlines()[0].strip()

    def test_a_line_mostly_waits_for_its_largest_part(self):
        self.assertEqual(self.waits_for(("a", 16), ("b", 14), ("c", 13), ("d", 12), (NO_ACCESS, 25), (NO_ACCESS, 20)), "(no access)")
        self.assertEqual(self.waits_for(("a", 40), ("b", 30), ("b", 30)), "b")
        self.assertEqual(self.waits_for(("a", 40), ("b", 30), ("c", 30)), "a (40%)")
        self.assertEqual(self.waits_for(("a", 40), (IN_DOUBT, 30), (IN_DOUBT, 30)), "(unknown)")

    def test_fortran_indices_are_in_the_order_of_the_source(self):
        made = Recording()
        counter = made.define(6, 1, "type(counter)", 8, 0, [("hits", made.define(6, 0, "integer(8)", 8), 0)], 1)
        column = made.define(6, 3, "type(counter)(0:9)", 80, counter, [], 1, 0)
        matrix = made.define(6, 3, "type(counter)(0:9,3)", 240, column, [], 1, 1)
        counts, variable, code = made.define(8, GLOBAL, 1, "counts"), made.define(7, None, matrix), made.code("count")
        for n in range(200):
            offset = 160 + 8 * (n % 2)
            made.sample(code, EXACT, 1 + n % 2, WRITE, 0x10000 + offset, offset, 240, counts, variable)
        made.save(self.folder / "stallmap.rec")
        self.assertEqual({access["path"] for access in self.json("report")["sharing"][0]["accesses"]}, {"(0,3)%hits", "(1,3)%hits"})

    def test_a_wide_terminal_shows_whole_names(self):
        name = "simulation::boundary_conditions::periodic_neighbour_offsets_by_face_and_direction"
        Recording().data(name, 100).save(self.folder / "stallmap.rec")
        for view in "object", "code", "thread":
            self.assertIn(name, self.stallmap("report", "--by", view, env={"COLUMNS": "200"}).stdout)
            narrow = self.stallmap("report", "--by", view, env={"COLUMNS": "80"}).stdout
            self.assertRegex(narrow, r"periodic_.*direction")
            self.assertLessEqual(max(map(len, narrow.splitlines())), 80)


if __name__ == "__main__":
    main()
