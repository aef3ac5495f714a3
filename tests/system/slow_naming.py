"""Pools, wrappers, and programs that invite a wrong name or pattern."""

import re

from harness import compiled, main, need
from profiling import DENSE, SIGNAL, ProfileCase, need_timer, share

MIB = 1 << 20


def field_shares(report):
    shares = {}
    for each in report["objects"]:
        for field in each["fields"]:
            key = each["type"], field["name"]
            shares[key] = shares.get(key, 0) + field["share"]
    return shares


class NamingCase(ProfileCase):
    options = DENSE

    def setUp(self):
        super().setUp()
        need_timer()

    def assert_halves(self, report, first, second, least):
        shares = field_shares(report)
        for key, other in (first, second), (second, first):
            self.assertGreater(shares.get(key, 0), max(least, shares.get(other, 0) / 3), self.brief(report))


class Pools(NamingCase):
    def test_a_pool_is_split_by_type(self):
        for compiler, level, kind, site in (("g++", "-O2", "arena", "arena_alloc"), ("clang++", "-O2", "obstack", "obstack"),
                                            ("g++", "-O2", "static", "storage"), ("g++", "-O2", "unnamed", "take"),
                                            ("g++", "-O0", "pmr", "std::pmr::monotonic_buffer_resource")):
            with self.subTest(kind):
                report = self.profile(compiled("programs/pools.cc", level, "-g", "-std=c++17", compiler=compiler), kind)
                self.assert_halves(report, ("Order", "total"), ("Customer", "visits"), 0.12)
                # An obstack's first chunk has a site of its own, and now and then a sample.
                parts = [each for each in report["objects"] if each["type"] in ("Order", "Customer") and each["share"] > 0.01]
                self.assertEqual(sorted(re.sub(r":\d+", "", each["name"]) for each in parts), [f"Customer in {site}", f"Order in {site}"])
                self.assertEqual({each["pool"].split(":")[0] for each in parts}, {site.split(":")[0]})
                self.assertRegex(" ".join(report["notes"]), r"is a pool of \d types")

    def test_two_arrays_in_one_block_among_other_variables(self):
        report = self.profile(compiled("workloads/owners.cc"))
        self.assertEqual({each["variable"] for each in report["objects"] if each["variable"] and each["share"] > 0.03},
                         {"weights", "mesh->heights", "mesh->density", "mesh->pressure", "contribution", "sessions", "routes"})
        self.assert_halves(report, ("Session", "requests"), ("Route", "hits"), 0.05)
        self.assertEqual({each["variable"] for each in report["objects"] if each["pool"] and each["type"]}, {"sessions", "routes"})

    def test_a_block_that_is_allocated_as_its_header(self):
        first = self.profile(compiled("programs/headers.c"))["objects"][0]
        self.assertEqual((first["type"], {field["name"] for field in first["fields"][:2]}), ("struct table", {"next", "count"}))

    def test_an_array_behind_a_header_is_no_pool(self):
        report = self.profile(compiled("programs/pools.cc", "-O2", "-g", "-std=c++17", compiler="g++"), "header")
        self.assertGreater(field_shares(report).get(("Order", "total"), 0), 0.4, self.brief(report))
        self.assertFalse([each["name"] for each in report["objects"] if each["pool"]])


class Lists(NamingCase):
    def test_the_next_node_tells_which_list(self):
        report = self.profile(compiled("programs/lists.c"))
        self.assertGreater(share(report, "new_long_list"), 0.8, self.brief(report))
        self.assertLess(share(report, "new_other_list"), 0.1)

    def test_an_unknown_site_keeps_its_type_field_and_pattern(self):
        for options, arguments in (DENSE, ["woven"]), (SIGNAL, []):
            with self.subTest(options):
                report = self.profile(compiled("programs/lists.c"), *arguments, options=options)
                first = report["objects"][0]
                self.assertEqual((first["kind"], first["type"], first["fields"][0]["name"], first["pattern"]),
                                 ("unknown", "struct node", "next", "chase"), self.brief(report))


class WrongAnswers(NamingCase):
    def test_wrappers_and_tail_calls(self):
        report = self.profile(compiled("programs/wrappers.c", "-O2", "-g", "-fopenmp"), launcher=("env", "OMP_WAIT_POLICY=passive"))
        for function in "load_prices", "load_stock":
            self.assertRegex(self.found(report, function)["name"], rf"^{function}:\d+ via obtain$")
        copying = {code["function"] for name in ("from", "to") for code in self.found(report, name)["code"]}
        self.assertEqual(copying, {"copy", "copy_in_parallel"})
        self.assertNotIn("libgomp", " ".join(report["notes"]))

    def test_merged_functions(self):
        need("ld.lld")
        program = compiled("binary/programs/twins.c", "-O2", "-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=safe", compiler="clang")
        first = self.profile(program)["objects"][0]
        self.assertEqual((first["type"], first["fields"][0]["name"], first["site"][0]["function"], first["code"][0]["function"]),
                         ("struct invoice", "total", "new_invoices", "sum_invoices"))

    def test_a_program_that_is_overwritten_between_runs(self):
        for name in "first", "second":
            (self.folder / f"{name}.c").write_text(
                f"#include <time.h>\nvolatile long {name}_table[8];\n"
                f"int main(void) {{ while (clock() < 150000) for (int i = 0; i < 100000; i++) {name}_table[i & 1]++; }}\n")
            self.execute("gcc", "-O2", "-g", "-Wl,--build-id=none", f"{name}.c", "-o", name)
        for replace in "cp second prog", "rm prog; cp -p second prog":
            with self.subTest(replace):
                report = self.profile("sh", "-c", f"cp first prog; ./prog; {replace}; ./prog")
                self.assertLess(max(share(report, "first_table"), share(report, "second_table")),
                                4 * min(share(report, "first_table"), share(report, "second_table")), self.brief(report))

    def test_short_runs_from_random_starts_are_scattered(self):
        first = self.profile(compiled("programs/rows.c"))["objects"][0]
        self.assertEqual(first["pattern"], "scattered")
        self.assertGreater(first["footprint_bytes"] or 128 * MIB, 8 * MIB)

    def test_fortran(self):
        report = self.profile(compiled("programs/grid.f90"))
        first = report["objects"][0]
        self.assertEqual((first["type"], first["fields"][0]["name"], first["code"][0]["function"]), ("type(cell)", "temp", "grid::sweep"))
        self.assertRegex(self.stallmap("report").stdout, r"(?s)cells  type\(cell\)\(:\).*%temp")


if __name__ == "__main__":
    main()
