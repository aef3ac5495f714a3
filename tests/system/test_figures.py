"""A figure is the same wherever it appears, in text and in the page's document, on recordings whose contents are known."""

import re

import harness
from recordings import EXACT, READ, WRITE
from shop import embedded, solver
from weighted_runs import IBS, MEBIBYTE, OPERATIONS, SAMPLE, SAMPLER, THREAD, Run

NOTE, CODE, TYPE, VARIABLE, WATCH_HIT, HOLDER, ALLOCATED = 3, 5, 6, 7, 10, 18, 19
SCALAR, STRUCT, UNION, ARRAY = range(4)
LATENCY = 16


class Case(harness.Case):
    def save(self, run):
        run.save(self.folder / "stallmap.rec")

    def text(self, view="object", *arguments):
        return self.stallmap("report", "--by", view, *arguments, env={"COLUMNS": "200"}).stdout

    def document(self):
        return embedded(self.text("object", "--format", "html"))


class Threads(Case):
    def assert_threads(self, tids):
        self.assertIn(f", {len(tids)} threads, ", self.text())
        rows = re.findall(r"(?m)^ *\S+% +\d+ +100 +(\d+) ", self.text("thread", "--top", 100))
        self.assertEqual(sorted(map(int, rows)), tids)
        document = self.document()
        self.assertEqual((document["counts"]["threads"], sorted(row["tid"] for row in document["threads"])), (len(tids), tids))

    def test_threads_that_only_a_watchpoint_saw_are_counted_and_listed(self):
        """48 threads write one line. 29 of them are sampled, and two more threads are never seen."""
        run = Run()
        line = run.named("line")
        for tid in range(102, 150):
            run.define(THREAD, 100, tid, "worker")
        for thread in range(1, 49):
            for turn in range(40):
                own = thread if turn % 2 else thread % 48 + 1
                for kind in [WATCH_HIT, WATCH_HIT] + [SAMPLE] * (own <= 29):
                    run.add(kind, 20_000, own, own, run.at("work"), EXACT, 0, WRITE, 1, 0, 0, 0, 4096 + own, own, 64, line)
        self.save(run)
        self.assertIn(", 48 threads, caught together", self.text("sharing"))
        self.assertEqual([each["threads"] for each in self.document()["sharing"]], [48])
        self.assert_threads(list(range(100, 148)))

    def test_a_thread_that_execs_five_times_is_one(self):
        run = Run().take(10, thread=2).take(10, thread=1)
        for program in range(5):
            run.take(10, thread=run.define(THREAD, 100, 100, f"step{program}"))
        self.save(run)
        self.assert_threads([100, 101])

    def test_a_thread_that_reads_and_writes_a_field_writes(self):
        run = Run()
        counts = run.named("counts")
        for turn in range(200):
            run.take(1, counts, "store" if turn % 8 < 2 else "load", thread=1 + turn % 2, size=64, offset=turn % 2 * 8,
                     flags=WRITE if turn % 8 < 2 else READ)
        self.save(run)
        self.assertEqual(re.findall(r"(?m)^ +(10\d)  (\w+) +counts\S* +\S+ +(\d+)", self.text("sharing")),
                         [("100", "writes", "100"), ("101", "writes", "100")])
        self.assertIn("(thread 100 writes) and counts+8 (thread 101 writes)", self.text())
        self.assertEqual([(each["tid"], each["write"]) for each in self.document()["sharing"][0]["accesses"]], [(100, True), (101, True)])


class SharingAdvice(Case):
    def advice(self, *offsets):
        """Two threads write these offsets in an array of structs with a count and a mutex."""
        run = Run()
        long = run.define(TYPE, SCALAR, "long", 8)
        mutex = run.define(TYPE, STRUCT, "mutex", 8, 0, [("__lock", long, 0)])
        worker = run.define(TYPE, STRUCT, "struct worker", 16, 0, [("count", long, 0), ("guard", mutex, 8)])
        workers, variable = run.named("workers"), run.define(VARIABLE, None, run.define(TYPE, ARRAY, "struct worker[4]", 64, worker))
        for turn in range(200):
            thread, at = 1 + turn % 2, offsets[turn % 2]
            run.add(SAMPLE, 500_000, thread, thread, run.at("work"), EXACT, 0, WRITE, 8, 0, 0, 0, 4096 + at, at, 64, workers, variable)
        self.save(run)
        [advice] = self.json("report")["advice"]
        return f"{advice['evidence']} {advice['remedy']}"

    def test_the_remedy_fits_where_the_two_lie(self):
        self.assertIn("Put them 64 bytes apart", self.advice(0, 8))
        self.assertIn("Pad each element to 64 bytes", self.advice(0, 16))
        self.assertIn("Align the array and each of its elements to 64 bytes", self.advice(8, 16))

    def test_a_mutex_is_named_without_its_insides(self):
        self.assertIn("writes workers[1].guard. Padding will not help", self.advice(24, 24))


class Structs(Case):
    def record(self, size, members, accesses, elements=1 << 20):
        """`members` gives them for the ids of int and long. An access is an offset, a size, a number of samples and perhaps WRITE."""
        run = Run()
        variable = run.define(VARIABLE, None, run.define(TYPE, STRUCT, "struct item", size, 0, members(
            run, run.define(TYPE, SCALAR, "int", 4), run.define(TYPE, SCALAR, "long", 8))))
        items = run.site(("load", 1))
        for offset, width, count, *flags in accesses:
            for _ in range(count):
                at = run.random.randrange(elements) * size + offset
                run.add(SAMPLE, 2_000_000, 1, 1, run.at("work"), EXACT, 0, sum(flags) or READ, width, 0, 0, 0, (1 << 32) + at, at, 1 << 28, items, variable)
        self.save(run)
        return self.document()["objects"][0]

    def test_seldom_sampled_fields_are_not_hot(self):
        drawn = self.record(256, lambda run, _, long: [("price", long, 0), ("note", run.define(TYPE, SCALAR, "char[184]", 184), 8),
                                                       ("quantity", long, 192)], [(0, 8, 500), (192, 8, 490), (8, 1, 10)])
        self.assertIn("struct item uses 16 of its 256 bytes", self.text())
        self.assertIn("16 bytes hot, 184 seldom sampled, 0 cold, 56 in holes", self.text("field"))
        self.assertEqual(drawn["hot_bytes"], 16)

    def test_filling_a_field_once_does_not_make_it_hot(self):
        drawn = self.record(256, lambda run, _, long: [("price", long, 0), ("note", run.define(TYPE, SCALAR, "char[184]", 184), 8),
                                                       ("quantity", long, 192)], [(0, 8, 450), (192, 8, 400), (8, 8, 150, WRITE)])
        self.assertIn("Placing .price beside .quantity would touch 1.", self.text())
        self.assertEqual(drawn["hot_bytes"], 16)

    def test_the_bytes_of_a_union_are_hot_once(self):
        drawn = self.record(16, lambda run, int_, long: [("as", run.define(TYPE, UNION, "union", 8, 0, [("small", int_, 0), ("large", long, 0)]), 0),
                                                         ("next", long, 8)], [(0, 4, 50), (0, 8, 50)])
        self.assertIn("8 bytes hot, 0 seldom sampled, 8 cold", self.text("field"))
        self.assertEqual(drawn["hot_bytes"], 8)

    def test_a_flexible_array_has_no_size(self):
        def members(run, _, long):
            pair = run.define(TYPE, STRUCT, "struct pair", 16, 0, [("key", long, 0), ("value", long, 8)])
            return [("count", long, 0), ("pairs", run.define(TYPE, ARRAY, "struct pair[]", 0, pair), 8)]

        drawn = self.record(8, members, [(0, 8, 20), (40, 8, 40), (48, 8, 40)], elements=1)
        self.assertRegex(self.text("field"), r"\n +8 +open +80%  pairs .*\n  8 bytes hot, 0 seldom")
        self.assertEqual([(row["field"], row["size"]) for row in self.json("report", "--by", "field")["layout"]], [("count", 8), ("pairs", None)])
        self.assertEqual((drawn["hot_bytes"], [each["flexible"] for each in drawn["layout"]["segments"]]), (8, [False, True]))


class Footprints(Case):
    def member(self, run, name, size):
        array = run.site((name, 1))
        run.add(HOLDER, array, f"mesh->{name}", "mesh->", "main", "double *")
        run.add(ALLOCATED, array, size, 1)
        return array

    def test_no_instruction_covers_more_than_its_object(self):
        run = Run()
        table = run.site(("load", 1))
        for function, samples, size in ("often", 3000, 8 * MEBIBYTE), ("seldom", 600, 256 * MEBIBYTE):
            run.take(samples, table, function, size=size).burst(table, [run.random.randrange(size) for _ in range(10)], size, function)
        self.save(run)
        [drawn] = self.document()["objects"]
        self.assertEqual(max(each["footprint_bytes"] for each in drawn["code"]), drawn["footprint_bytes"])
        self.assertLess(drawn["footprint_bytes"], 32 * MEBIBYTE)
        size = re.search(r"Footprint about (\S+ MiB)", self.text("field"))[1]
        self.assertRegex(self.text("field"), f"seldom .* scattered over {size}")
        self.assertIn(f"scattered over {size}", self.text())
        self.assertEqual(drawn["code"][1]["behaviour"], f"scattered over {size}")

    def test_small_blocks_cover_no_more_than_their_own_lines(self):
        run = Run()
        headers = run.site(("new_header", 1))
        run.add(ALLOCATED, headers, 16384 * 32, 16384)
        self.save(run.take(300, headers, size=64 * MEBIBYTE))
        self.assertEqual(self.document()["objects"][0]["footprint_bytes"], 16384 * (32 + 64))

    def test_a_group_fits_a_cache_only_if_all_its_members_do_together(self):
        """L2 has 1 MiB. Five samples are too few for a footprint."""
        for kibibytes, samples, expected in [(400, [100] * 6, r"over 2\.\d MiB"), (400, [15] + [5] * 5, ""), (100, [15] + [5] * 5, "fits L2")]:
            run = Run()
            for n, count in enumerate(samples):
                array = self.member(run, f"m{n}", kibibytes << 10)
                for step in range(count):
                    run.take(1, array, size=kibibytes << 10, offset=run.random.randrange(kibibytes << 7) * 8 if count == 100 else step % 3 * 4096)
            self.save(run)
            self.assertRegex(self.text(), rf"6×{kibibytes} KiB +{expected} +work")
            self.assertRegex(self.document()["groups"][0]["behaviour"], f"^{expected}$")

    def test_advice_on_a_group_has_the_groups_share_of_the_latency(self):
        run, size = Run(method=IBS), 64 * MEBIBYTE
        sampler = run.define(SAMPLER, IBS, OPERATIONS, None, 0)
        for array, latency in (self.member(run, "x", size), 400), (self.member(run, "y", size), 400), (run.named("near"), 200):
            for _ in range(1000):
                at = run.random.randrange(size if latency == 400 else 64)
                run.add(SAMPLE, 2_000_000, 1, 1, run.at("work"), EXACT, 0, READ | LATENCY, 8, latency, 0, 0, (array << 32) + at, at, size, array,
                        0, 0, 0, 0, sampler, 1)
            run.burst(array, [run.random.randrange(size) for _ in range(10)], size)
        self.save(run)
        self.assertRegex(self.text(), r"80%  mesh->\{x, y\}(?s:.*) and 1 other member, 80% of the latency")


class Summary(Case):
    def scattered(self, run, data, samples, function="work"):
        size = 64 * MEBIBYTE
        run.take(samples, data, function, size=size).burst(data, [run.random.randrange(size) for _ in range(10)], size, function)

    def test_large_rows_outlast_details_on_a_crowded_screen(self):
        run = Run()
        for name, samples in ("first", 400), ("second", 300), ("third", 200), ("fourth", 100):
            table = run.named(name)
            for offset in 8, 16, 24:
                run.take(samples, table, offset=offset)
        for n in range(3):
            run.add(NOTE, f"Note {n}. " + "It is long. " * 100)
        self.save(run)
        self.assertEqual(re.findall(r"(?m)^  (\d+)%  (\w+)", self.text()), [("40", "first"), ("30", "second"), ("20", "third"), ("10", "fourth")])

    def test_a_group_names_each_member_once(self):
        for names, row in ("xyx", "mesh->{x, y}"), ("xyz", "mesh->{x, y, z}"), ("xxx", "mesh->x from 3 sites"):
            run = Run()
            for line, name in enumerate(names, 1):
                array = run.site(("build", line))
                run.add(HOLDER, array, f"mesh->{name}", "mesh->", "main", "double *")
                run.take(100 - line, array)
            self.save(run)
            self.assertIn(row, self.text())

    def test_advice_keeps_the_variable_where_its_site_has_no_room(self):
        run = Run()
        for line, samples in (1, 1000), (2, 10):
            array = run.site(("enlarge_the_vector_of_watches", line))
            run.add(HOLDER, array, "solver->vectors.stack.begin", "solver->vectors.stack.", "main", "long *")
            self.scattered(run, array, samples)
        self.save(run)
        self.assertRegex(self.text(), r"reads all over .* of solver->vectors\.stack\.begin, ")

    def test_a_conversion_is_shown_where_it_is_used(self):
        for function, shown in ("vec::operator ns::Item*", "work"), ("vec::operator int::{lambda()#1}::operator()", "vec::operator"):
            run = Run()
            run.codes["work"] = run.define(CODE, "prog", 1, None, [(function, "vec.h", 1), ("work", "prog.c", 1)])
            self.save(run.take(100, run.named("table")))
            self.assertEqual(self.document()["objects"][0]["code"][0]["function"].split()[0], shown)

    def test_a_static_initialiser_is_named_by_its_file(self):
        for function in "__static_initialization_and_destruction_0", "__cxx_global_var_init.2", "_GLOBAL__sub_I_grid":
            run = Run()
            self.save(run.take(100, run.site((function, 7))))
            self.assertEqual(self.json("report")["objects"][0]["name"], "prog.c:7")

    def test_a_library_function_is_named_without_its_variant(self):
        for symbol, plain in ("__sincos_fma", "sincos"), ("__memset_avx2_unaligned_erms", "memset"), ("__cxa_throw", "__cxa_throw"):
            run = Run()
            run.codes["work"] = run.define(CODE, "libc", 1, None, [(symbol, None, 0, 1), ("work", "prog.c", 1)])
            self.save(run.take(100, run.named("table")))
            self.assertIn(f"work > {plain}  prog.c:1", self.text())


class Views(Case):
    def test_every_view_ends_with_the_notes(self):
        run = Run().take(10)
        run.add(NOTE, "A note.")
        self.save(run)
        for view in "object field sharing code thread line node level latency tlb fetch rank sample stack".split():
            self.assertEqual(self.text(view).splitlines()[-2:], ["", "A note."], view)

    def test_a_file_waits_for_the_variable_that_the_other_rows_name(self):
        self.assertRegex(self.text("rank", *(solver().save(self.folder / f"{n}.rec") for n in range(2))), r"0\.rec .*%  mesh->x\n")


harness.main()
