"""Programs other than the workloads: every kind of memory, awkward types, other languages, real commands."""

import shlex

from harness import SOURCE, alone, compiled, main, need
from profiling import DENSE, ProfileCase, matching, need_two_cpus, share

KIB = 1 << 10


class Places(ProfileCase):
    def test_each_kind_of_memory_gets_its_name(self):
        plugins = [compiled("programs/plugin.c", "-O2", "-g", "-shared", "-fPIC", f"-DTABLE={name}")
                   for name in ("first_table", "second_table")]
        for flags in ("-O2", "-g"), ("-O0", "-g"):
            report = self.profile(compiled("programs/places.c", *flags), *plugins)
            kinds = {"new_left": "heap", "new_right": "heap", "grow_mapping": "heap", "grow_block": "heap",
                     "copy_rows": "heap", str(self.folder / "table.bin"): "mapping", "first_table": "global",
                     "second_table": "global", 'stack of "worker"': "stack", "own_table": "tls",
                     "child_table": "global"}
            for name, kind in kinds.items():
                with self.subTest(name=name, flags=flags):
                    self.assertEqual(self.found(report, name)["kind"], kind)
                    self.assertTrue(0.015 < share(report, name) < 0.16, self.brief(report))
            self.assertRegex(self.found(report, "new_left")["name"], r"^new_left:\d+$")
            self.assertEqual(self.found(report, 'stack of "worker"')["fields"][0]["name"], "on_stack")
            copying = self.found(report, "copy_rows")["code"][0]
            self.assertEqual(copying["function"], "copy_rows")
            self.assertRegex(copying["inside"], "memcpy|memmove")
            threads = self.json("report", "--by", "thread")["threads"]
            self.assertIn("worker", [thread["name"] for thread in threads])
            self.assertEqual(len({thread["pid"] for thread in threads}), 2)


class Shapes(ProfileCase):
    def test_fields_patterns_and_footprints(self):
        for compiler in "gcc", "clang":
            with self.subTest(compiler=compiler):
                report = self.profile(compiled("programs/shapes.c", "-O2", "-gdwarf-4", compiler=compiler))
                fields = {field["name"] for field in self.found(report, "shapes")["fields"][:4]}
                self.assertEqual(fields, {"corners[].y", "area.small", "kind|visible", "centre.x"})
                self.assertLessEqual(self.found(report, "new_mostly_cold")["footprint_bytes"], 64 * KIB)
                self.assertEqual(self.found(report, "new_summed")["pattern"], "sequential")
                tree = self.found(report, "new_tree")
                self.assertEqual((tree["type"], tree["pattern"]), ("struct tree", "chase"))
                self.assertLessEqual(len(matching(report, "new_tree")), 2)
                layout = [row for row in self.json("report", "--by", "field")["layout"] if row["object"] == "shapes"]
                self.assertEqual([(row["offset"], row["size"]) for row in layout if row["state"] == "hole"], [(1, 7)])
                self.assertEqual(sum(row["size"] for row in layout), 272)
                self.assertRegex(self.stallmap("report", "--by", "field").stdout, r"\+0 \|.{1}_{7}[#+]{56}\|")


class Containers(ProfileCase):
    def test_one_line_can_hold_several_sites(self):
        report = self.profile(compiled("programs/containers.cc"))
        pair = matching(report, "two_on_a_line")
        self.assertEqual({each["type"] for each in pair}, {"long", "double"})
        self.assertEqual(len({each["name"] for each in pair}), 2)
        for each in pair:
            self.assertRegex(each["name"], r"^two_on_a_line:\d+:\d+$")
        self.assertLessEqual({each["name"] for each in pair},
                             {row["object"] for row in self.json("report", "--by", "sample")["raw_samples"]})
        nodes, = [each for each in matching(report, "look_up") if (each["type"] or "").startswith("std::__detail::_Hash_node<")]
        self.assertIn("_M_storage.second.score", [field["name"] for field in nodes["fields"]])
        self.assertGreater(len(matching(report, "look_up")), 1)  # the buckets
        self.assertNotIn("field-order", [advice["kind"] for advice in report["advice"]])

    def test_an_inlined_operator_is_shown_where_it_is_used(self):
        hottest = self.found(self.profile(compiled("programs/containers.cc")), "add_up")["code"][0]
        self.assertEqual((hottest["function"], hottest["inside"]), ("add_up", "Total::operator+="))


@alone
class Contention(ProfileCase):
    def setUp(self):
        super().setUp()
        need_two_cpus()

    def run_mode(self, mode):
        return self.profile(compiled("programs/contention.c"), mode)

    def test_a_mutex_is_true_sharing(self):
        self.assert_sharing(self.run_mode("mutex"), "true", "object", ["account"])

    def test_two_globals(self):
        report = self.run_mode("globals")
        self.assert_sharing(report, "false", "object", ["sent", "received"])
        self.assertEqual(report["advice"][0]["remedy"], "Align each to 64 bytes.")
        self.assertRegex(self.stallmap("report", "--by", "sharing").stdout, r"Who shares with whom.*\n.*\n.* \d+f")

    def test_two_heap_blocks(self):
        report = self.run_mode("blocks")
        self.assert_sharing(report, "false", "object", [self.found(report, f)["name"] for f in ("new_first", "new_second")])

    def test_a_local_of_the_waiting_thread(self):
        for level in "-O0", "-O2":
            report = self.profile(compiled("programs/contention.c", level, "-g"), "stack")
            self.assert_sharing(report, "false", "path", [".workers[0].done", ".workers[1].done"])

    def test_a_shared_line_among_hotter_private_ones(self):
        self.assert_sharing(self.run_mode("crowded"), "false", "offset", [0, 8])

    def test_two_processes(self):
        accesses = self.assert_sharing(self.run_mode("processes"), "false", "offset", [0, 8])
        self.assertEqual(len({access["pid"] for access in accesses}), 2)

    def test_taking_turns_is_not_sharing(self):
        self.assertEqual(self.run_mode("turns")["sharing"], [])

    def test_debug_registers_already_taken(self):
        report = self.run_mode("taken")
        self.assert_sharing(report, "false", "offset", [0, 8])
        self.assertIn("debug registers are taken", " ".join(report["notes"]))

    def test_many_threads_and_brief_ones(self):
        for mode in "many", "brief":
            report = self.run_mode(mode)
            self.assertEqual(report["objects"][0]["name"], "slots")
            self.assertRegex(" ".join(report["notes"]), r"Could not watch \d+ of \d+ threads")
            self.assertNotIn("true", [line["verdict"] for line in report["sharing"]])

    def test_counters_in_a_vector(self):
        builds = [("counters.cc", "g++", "-O2"), ("counters.cc", "g++", "-O0"), ("counters.cc", "clang++", "-O2"),
                  ("counters.rs", "rustc", "-O"), ("counters.rs", "rustc", "-Copt-level=0")]
        for source, compiler, level in builds:
            with self.subTest(compiler=compiler, level=level):
                lines = (SOURCE / "tests/programs" / source).read_text().splitlines()
                line = next(number for number, text in enumerate(lines, 1) if "the allocating line" in text)
                report = self.profile(compiled(f"programs/{source}", level, "-g", compiler=compiler))
                for contended in report["sharing"]:  # a runtime's own block on the line is touched in passing
                    contended["accesses"] = [access for access in contended["accesses"] if access["samples"] > 2]
                accesses = self.assert_sharing(report, "false", "field", ["hits"])
                self.assertIn(accesses[0]["function"], ["tally::work", "counters::work"])
                site = self.found(report, accesses[0]["object"])["site"][0]
                self.assertEqual((site["file"].rsplit("/")[-1], site["line"]), (source, line))


class RealPrograms(ProfileCase):
    def test_most_samples_are_named_and_nothing_changes(self):
        need("xz", "zstd", "sqlite3", "/usr/bin/python3")
        for command in self.execute(SOURCE / "scripts/real-programs", self.folder, "25").stdout.splitlines():
            with self.subTest(command=command):
                def results():
                    files = ("head.txt.xz", "head.txt.zst", "sorted.txt")
                    return [hash((self.folder / name).read_bytes()) for name in files if (self.folder / name).exists()]
                plain = self.execute(*shlex.split(command)).stdout, results()
                samples = self.profile(*shlex.split(command), options=DENSE)["samples"]
                self.assertEqual((self.output, results()), plain)
                print(command, samples, flush=True)
                # A quarter of the input misses the caches less, so fewer samples land on memory: sqlite3 has 54 to 70%.
                self.assertGreaterEqual(samples["with_address"], 0.4 * samples["total"])
                self.assertGreaterEqual(samples["named"], 0.95 * samples["with_address"])


if __name__ == "__main__":
    main()
