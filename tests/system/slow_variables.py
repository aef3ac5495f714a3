"""Heap objects by their variables, in whole runs of programs whose variables are known."""

import csv
import io

from harness import compiled, main
from services import ServiceCase

MIB = 1 << 20
STEADY = {"weights", "hidden", "mesh->heights", "mesh->cells", "mesh->rows[i]", "contribution"}


def by_variable(report):
    return {each["variable"]: each for each in report["objects"] if each["variable"] and each["share"] > 0.01}


class Variables(ServiceCase):
    def test_with_the_tracker(self):
        report = self.profile(compiled("programs/held.cc"))
        found = by_variable(report)
        self.assertLessEqual(STEADY | {"scratch"}, set(found), self.brief(report))
        # One site feeds `left` and `right`, and `stale` points to where `scratch` is.
        self.assertLessEqual(set(found) - STEADY, {"scratch", "left or right", "left", "right", "words"})
        for side in "left", "right":
            self.assertEqual(found.get(side, {"blocks": 1})["blocks"], 1)
        sizes = {name: (found[name]["allocated_bytes"], found[name]["blocks"])
                 for name in ("mesh->heights", "mesh->rows[i]", "scratch")}
        self.assertEqual(sizes, {"mesh->heights": (8 * MIB, 1), "mesh->rows[i]": (8 * MIB, 16), "scratch": (65536, 1)})
        self.assertEqual((found["mesh->cells"]["owner"], found["mesh->cells"]["declared_in"]), ("mesh->", "main"))
        self.assertEqual((found["scratch"]["owner"], found["scratch"]["declared_in"]), (None, "use_scratch"))
        self.assertEqual((found["weights"]["owner"], found["weights"]["declared_in"]), (None, None))

        for options in (["--top", "0"], ["--by", "field", "--top", "0"], ["--by", "line", "--top", "0"],
                        ["--format", "folded"], ["--format", "html"]):
            with self.subTest(options=options):
                self.assertIn("contribution", self.stallmap("report", *options).stdout)
        self.assertIn("contribution", self.stallmap("diff", "stallmap.rec", "stallmap.rec", "--top", "0").stdout)
        rows = csv.DictReader(io.StringIO(self.stallmap("report", "--format", "csv").stdout))
        self.assertIn(("weights", str(8 * MIB)), [(row["variable"], row["allocated_bytes"]) for row in rows])

    def test_one_fortran_statement_gives_an_object_for_each_array(self):
        report = self.profile(compiled("programs/held.f90"))
        self.assertEqual({name: each["allocated_bytes"] for name, each in by_variable(report).items()},
                         {"first": 8 * MIB, "second": 8 * MIB, "third": 8 * MIB}, self.brief(report))

    def check_untracked(self, report):
        found = by_variable(report)
        self.assertEqual(set(found) - {"scratch"}, STEADY | {"left", "right"}, self.brief(report))
        self.assertEqual((found["weights"]["allocated_bytes"], found["weights"]["blocks"]), (None, None))
        self.assertEqual(found["mesh->cells"]["type"], "Cell")

    def test_a_static_program(self):
        self.check_untracked(self.profile(compiled("programs/held.cc", "-O2", "-g", "-static"), "wait", input="\n"))

    def test_a_program_that_was_running(self):
        child = self.start(compiled("programs/held.cc", "-O0", "-g", compiler="clang++"), "wait")
        recorder = self.attach("-p", child.pid)
        self.ask(child, "")
        self.check_untracked(self.finish(recorder))


if __name__ == "__main__":
    main()
