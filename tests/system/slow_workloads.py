"""The workloads' known answers, from gcc and clang at -O0 and -O2. ROUNDS=10 repeats each ten times."""

from harness import alone, compiled, main
from profiling import BUILDS, DENSE, ROUNDS, ProfileCase, matching, need_two_cpus, printed_shares, share

KIB, MIB = 1 << 10, 1 << 20


class EveryBuild(ProfileCase):
    def check(self, workload, arguments, scale, judge, options=None):
        for turn in range(ROUNDS):
            for index, (compiler, level) in enumerate(BUILDS):
                placement = ("-pie", "-fPIE") if (turn + index + index // 2) % 2 else ("-no-pie", "-fno-PIE")
                with self.subTest(compiler=compiler, level=level, placement=placement[0], turn=turn):
                    program = compiled(f"workloads/{workload}.c", level, "-g", "-fomit-frame-pointer", *placement,
                                       compiler=compiler)
                    self.optimised = level != "-O0"
                    judge(self.profile(program, *arguments, scale=scale, options=options))


class Objects(EveryBuild):
    def assert_printed_shares(self, report, untimed=()):
        """Each is compared with the object's share of all samples, less those of a set-up that the program did not time."""
        total = report["samples"]["total"]
        for name, printed in printed_shares(self.output).items():
            found = sum(each["share"] for each in report["objects"] if each["name"].split(":")[0] == name)
            found = (found * total - sum(row["object"].split(":")[0] == name for row in untimed)) / (total - len(untimed))
            # Unoptimised, up to a tenth of what the program timed is spent on the loop's locals.
            least = printed * (1 if self.optimised else 0.9) - 0.03
            self.assertGreaterEqual(found, least, f"{name}: {self.brief(report)}")
            self.assertLessEqual(found, printed + 0.03, f"{name}: {self.brief(report)}")

    def test_split(self):
        def judge(report):
            self.assert_printed_shares(report, [row for row in self.samples() if row["function"] not in ("probe", "next_random")])
            self.assertEqual(self.found(report, "global_table")["kind"], "global")
            self.assertEqual(self.found(report, "new_heap_table")["code"][0]["function"], "probe")
        self.check("split", [], 50, judge, DENSE)

    def test_reuse(self):
        self.check("reuse", [], 70, self.assert_printed_shares, DENSE)

    def test_chase(self):
        def judge(report):
            nodes = self.found(report, "new_node")
            self.assertEqual(nodes["site"][0]["function"], "new_node")
            # Building the list takes 5 to 13% of the run, depending on the CPU.
            walking = sum(row["function"] == "walk" for row in self.samples()) / report["samples"]["total"]
            self.assertGreater(walking, 0.75)
            self.assertGreater(nodes["share"], 0.9 * walking, self.brief(report))
            self.assertEqual((nodes["type"], nodes["pattern"]), ("struct node", "chase"))
            self.assertGreaterEqual(nodes["footprint_bytes"], 16 * MIB)
            self.assertEqual((nodes["fields"][0]["name"], nodes["fields"][0]["offset"]), ("next", 24))
            self.assertGreater(nodes["fields"][0]["share"], 0.9 * walking)
            self.assertEqual([advice["kind"] for advice in report["advice"]][:1], ["pointer-chase"])
        self.check("chase", [], 100, judge)

    def test_fields(self):
        def judge(report):
            orders = self.found(report, "load_orders")
            self.assertEqual(orders["type"], "struct order")
            hot = {field["name"]: field for field in orders["fields"][:2]}
            self.assertEqual({name: field["offset"] for name, field in hot.items()}, {"price": 8, "quantity": 192})
            for field in hot.values():
                self.assertAlmostEqual(field["share"] / orders["share"], 0.5, delta=0.15)
            self.assertIn("Placing .price beside .quantity would touch 1.", [a["remedy"] for a in report["advice"]])
        self.check("fields", [], 20, judge, DENSE)

    def test_patterns(self):
        def judge(report):
            seen = {name: self.found(report, name) for name in ("streamed", "strided", "scattered", "resident")}
            # Unoptimised, the sweep waits for its own locals, so breakpoints seldom find it in `streamed`.
            unprobed = not self.optimised and not seen["streamed"]["pattern"]
            self.assertEqual([each["pattern"] for each in seen.values()],
                             [None if unprobed else "sequential", "strided", "scattered", "scattered"])
            self.assertEqual(seen["strided"]["stride"], 256)
            self.assertLessEqual(seen["resident"]["footprint_bytes"], 32 * KIB)
            self.assertGreaterEqual(seen["scattered"]["footprint_bytes"], 16 * MIB)
        self.check("patterns", [], 30, judge)

    def test_mixed(self):
        def judge(report):
            self.assertLessEqual(share(report, "new_tiny_ring"), 0.1)
            unknown = sum(load["share"] for load in report["unknown_loads"] if len(load["candidates"]) == 2)
            self.assertGreater(share(report, "new_huge_ring") + unknown, 0.5, self.brief(report))
        self.check("mixed", [], 15, judge)

    def test_compute(self):
        def judge(report):
            self.assertEqual([each["name"] for each in report["objects"]
                              if each["kind"] != "stack" and each["share"] > 0.25], [])
            self.assertEqual(report["advice"], [])
        self.check("compute", [], 60, judge)

    def test_stripped_program(self):
        report = self.profile(compiled("workloads/split.c", "-O2", "-s"), scale=20, options=DENSE)
        heap, table, mapped = report["objects"][:3]
        self.assertEqual([heap["kind"], table["kind"], mapped["kind"]], ["heap", "global", "heap"])
        for each in heap, table, mapped:
            self.assertRegex(each["name"], r"^split\+0x[0-9a-f]+")
        self.assertIn("-g", " ".join(report["notes"]))

    def test_offsets_stand_in_for_fields(self):
        report = self.profile(compiled("workloads/fields.c", "-O2"), scale=20, options=DENSE)
        orders = self.found(report, "load_orders")
        self.assertIsNone(orders["type"])
        self.assertEqual({field["offset"] for field in orders["fields"][:2]}, {8, 192})


@alone
class Sharing(EveryBuild):
    def setUp(self):
        super().setUp()
        need_two_cpus()

    def test_false(self):
        def judge(report):
            accesses = self.assert_sharing(report, "false", "field", ["hits", "misses"])
            self.assertEqual({(a["object"], a["size"], a["write"], a["function"]) for a in accesses},
                             {("stats", 8, True, "count")})
            self.assertGreater(report["sharing"][0]["share"], 0.3)
        self.check("sharing", ["false"], 50, judge)

    def test_heap(self):
        def judge(report):
            accesses = self.assert_sharing(report, "false", "offset", [0, 8])
            self.assertEqual({a["object"] for a in accesses}, {matching(report, "new_slots")[0]["name"]})
        self.check("sharing", ["heap"], 50, judge)

    def test_true(self):
        self.check("sharing", ["true"], 50, lambda report: self.assert_sharing(report, "true", "object", ["total"]))

    def test_none(self):
        for workload, mode, scale in [("sharing", "padded", 50), ("sharing", "readonly", 15),
                                      ("sharing", "phases", 50), ("stores", "padded", 40)]:
            self.check(workload, [mode], scale,
                       lambda report: self.assertEqual((report["sharing"], report["advice"]), ([], [])))

    def test_neighbour(self):
        def judge(report):
            accesses = self.assert_sharing(report, "false", "field", ["limit", "progress"])
            self.assertEqual({(a["field"], a["write"]) for a in accesses}, {("limit", False), ("progress", True)})
        # Unoptimised, and while a host keeps both virtual CPUs on one core, the line has 0.2% of the samples.
        self.check("neighbour", [], 120, judge, DENSE)

    def test_stores(self):
        def judge(report):
            self.assert_sharing(report, "false", "offset", [0, 8])
            self.assertEqual({a["object"] for line in report["sharing"] for a in line["accesses"]}, {"progress"})
            self.assertEqual([advice["object"] for advice in report["advice"]], ["progress"])
            # Padding makes it over three times as fast, though the line itself can have 0.3% of the samples.
            self.assertGreater(report["advice"][0]["share"], 0.2, self.brief(report))
        self.check("stores", [], 80, judge, DENSE)


if __name__ == "__main__":
    main()
