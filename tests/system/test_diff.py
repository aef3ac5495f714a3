"""`diff`, on recordings whose contents are known exactly and on a program that is edited and rebuilt."""

import csv
import json
import random

import harness
import made_up
from profiling import need_timer
from recordings import IN_DOUBT, SIGNAL, STACK, Recording


def of(**samples):
    recording = Recording()
    for name, count in samples.items():
        recording.data(name, count)
    return recording


class Case(harness.Case):
    def files(self, before, after):
        """Each is a Recording, or a list of them."""
        if not isinstance(before, list):
            return [before.save(self.folder / "a.rec"), after.save(self.folder / "b.rec")]
        return [*(run.save(self.folder / f"a{n}.rec") for n, run in enumerate(before)), "--vs",
                *(run.save(self.folder / f"b{n}.rec") for n, run in enumerate(after))]

    def diff(self, before, after, *options, **more):
        return self.json("diff", *self.files(before, after), *options, **more)

    def changes(self, *arguments):
        return {each["name"]: each["change"] for each in self.diff(*arguments)["objects"] if each["change"] != "none"}

    def pairs(self, before, after):
        return {(each["before"].get("name"), each["after"].get("name")) for each in self.diff(before, after)["objects"]}


class Noise(Case):
    def test_seconds_come_from_cpu_time_and_a_share_alone_is_no_change(self):
        before = of(table=600, index=400).save(self.folder / "a.rec", seconds=1.1)
        after = of(table=1600, index=400).save(self.folder / "b.rec", seconds=2.2)
        table, index = self.json("diff", before, after)["objects"]
        self.assertEqual((table["name"], table["change"], index["change"]), ("table", "grew", "none"))
        self.assertEqual([index["before"]["share"], index["after"]["share"]], [0.4, 0.2])
        for got, wanted in zip([table["before"]["seconds"], table["after"]["seconds"], table["growth"], index["growth"]],
                               [0.66, 1.76, 1000 / 600, 0]):
            self.assertAlmostEqual(got, wanted)

    def test_a_slower_machine_and_the_luck_of_sampling_are_no_change(self):
        draw = random.Random(1)

        def run():
            pace = draw.uniform(1, 1.5)
            means = {f"data{n}": 400 * 0.7 ** n * pace * draw.uniform(0.95, 1.05) for n in range(20)}
            return of(**{name: max(0, round(draw.gauss(mean, mean ** 0.5))) for name, mean in means.items()})

        for _ in range(12):
            self.assertFalse(self.diff(run(), run(), "--fail-on", "growth,total")["changed"])

    def test_a_smaller_change_shows_if_the_rest_kept_its_pace(self):
        self.assertEqual(self.changes(of(a=3000, b=4000), of(a=4500, b=4000)), {"a": "grew"})
        self.assertEqual(self.changes(of(a=3000, b=4000), of(a=4500, b=6000)), {})
        self.assertEqual(self.changes(of(a=3000, b=4000), of(a=4500, b=6000), "--noise", "10%"), {"a": "grew", "b": "grew"})

    def test_repeated_runs_measure_the_noise(self):
        def runs(*counts):
            return [of(a=count) for count in counts]

        report = self.diff(runs(1000, 1010, 990), runs(1300, 1310, 1290))
        self.assertEqual((report["noise_measured"], report["before"]["runs"], report["total"]["change"]), (True, 3, "grew"))
        self.assertAlmostEqual(report["total"]["after"]["seconds"], 1.3)
        self.assertEqual(self.changes(runs(1000, 1400, 600), runs(1300, 1700, 900)), {})

    def test_unchanged_objects_are_the_control_for_the_machine(self):
        draw = random.Random(2)

        def run(growth=1, slowest=1.4):
            pace = draw.uniform(1, slowest)
            means = {"a": 1000 * growth, "b": 1000, "c": 500}
            return of(**{name: round(draw.gauss(mean * pace, mean ** 0.5 / 2)) for name, mean in means.items()})

        for _ in range(3):
            self.assertEqual(self.changes([run() for _ in range(5)], [run(1.2) for _ in range(5)]), {"a": "grew"})
            self.assertEqual(self.changes([run() for _ in range(5)], [run() for _ in range(5)]), {})
            self.assertEqual(self.changes(run(slowest=1.2), run(1.5, slowest=1.2)), {"a": "grew"})

    def test_a_machine_that_changed_between_two_batches(self):
        def runs(pace, a=1):
            return [of(a=round(count * pace * a), b=round(count * pace), c=round(count * pace / 2)) for count in (3000, 3020, 2980)]

        self.assertEqual(self.changes(runs(1), runs(1.3)), {})
        report = self.diff(runs(1), runs(1.3, a=1.2), "--fail-on", "growth=15%", status=3)
        self.assertEqual([(each["name"], each["change"]) for each in report["objects"]], [("a", "grew"), ("b", "none"), ("c", "none")])
        for got, wanted in zip([report["pace"], report["objects"][0]["own_growth"], report["objects"][0]["growth"]], [1.3, 0.2, 0.56]):
            self.assertAlmostEqual(got, wanted, places=2)
        self.diff(runs(1), runs(1.3, a=1.2), "--fail-on", "growth=25%")
        self.diff(runs(1), runs(1.3), "--fail-on", "total=15%", status=3)

    def test_an_object_that_stood_still_is_not_blamed_for_the_others(self):
        self.assertEqual(self.changes(of(a=3000, b=3000, c=3000), of(a=3000, b=2100, c=2100)).get("a"), None)
        steady = [of(a=count, b=count, c=count) for count in (3000, 3020, 2980)]
        for factor, change in (1.5, "grew"), (0.6, "shrank"):
            moved = [of(a=count, b=round(count * factor), c=round(count * factor)) for count in (3000, 3020, 2980)]
            self.assertEqual(self.changes(steady, moved), {"b": change, "c": change})

    def test_data_in_another_cache_is_no_control_for_one_run(self):
        def run(count, size):
            return Recording().data("a", count, size=16384).data("b", 3000, size=size)

        self.assertEqual(self.changes(run(3000, 16384), run(4500, 16384)), {"a": "grew"})
        self.assertEqual(self.changes(run(3000, 1 << 23), run(4500, 1 << 23)), {})

    def test_ranks_add_up_to_one_run(self):
        def job(count):
            return [Recording(rank=rank, ranks=count).data("a", 1200 // count) for rank in range(count)]

        report = self.diff(job(3), job(4))
        self.assertEqual((report["changed"], report["after"]["runs"], report["noise_measured"]), (False, 1, False))
        self.assertAlmostEqual(report["total"]["after"]["seconds"], 1.2)

    def test_time_that_had_no_owner_is_not_growth(self):
        self.assertEqual(self.changes(of(a=500).other(500, IN_DOUBT), of(a=500, list=500)), {})
        self.assertEqual(self.changes(of(a=500).other(500), of(a=500, list=500)), {"list": "new"})

    def test_unlike_runs_are_pointed_out(self):
        self.assertIn("by timer and by signal", self.diff(of(a=50), Recording(method=SIGNAL).data("a", 50))["warnings"][0])
        (self.folder / "p.data").write_bytes(made_up.pebs_run().as_file())
        report = self.json("diff", "p.data", "p.data")
        self.assertEqual((report["changed"], report["total"]["after"]["seconds"]), (False, None))
        self.assertIn("samples are compared", report["warnings"][0])


class Matching(Case):
    def sites(self, *lines, **more):
        recording = Recording()
        for line in lines:
            recording.data([("main", line)], 100, **more)
        return recording

    def test_lines_that_shift_onto_each_other(self):
        self.assertEqual(self.pairs(self.sites(10, 11, 12), self.sites(11, 12, 13)),
                         {("main:10", "main:11"), ("main:11", "main:12"), ("main:12", "main:13")})

    def test_a_site_that_only_one_run_sampled(self):
        self.assertEqual(self.pairs(self.sites(11, 12), self.sites(10, 11, 12)),
                         {(None, "main:10"), ("main:11", "main:11"), ("main:12", "main:12")})

    def test_swapped_sites_go_by_type_size_or_reader(self):
        for one, other in [({"struct": "struct a"}, {"struct": "struct b"}), ({"size": 64, "reader": "f"}, {"size": 128, "reader": "g"})]:
            self.assertEqual(self.pairs(self.sites(10, **one).data([("main", 11)], 100, **other),
                                        self.sites(11, **one).data([("main", 10)], 100, **other)),
                             {("main:10", "main:11"), ("main:11", "main:10")})

    def test_sites_with_nothing_in_common_stay_apart(self):
        self.assertEqual(self.pairs(self.sites(10, struct="struct a", size=64, reader="f"),
                                    self.sites(30, struct="struct b", size=128, reader="g")), {("main:10", None), (None, "main:30")})

    def test_a_new_caller_a_clone_and_a_renamed_function(self):
        before = (Recording().data([("xmalloc", 3), ("load", 20), ("main", 40)], 100).data([("grow.isra.0", 0)], 100)
                  .data([("make", 5)], 100, struct="struct order").data([("old", 7)], 100).data("count.1", 100))
        after = (Recording().data([("xmalloc", 3), ("load", 25), ("setup", 30), ("main", 50)], 100).data([("grow", 0)], 100)
                 .data([("create", 9)], 100, struct="struct order").data([("fresh", 7)], 100).data("count.2", 100))
        self.assertEqual(self.pairs(before, after), {("load:20", "load:25"), ("grow.isra.0", "grow"), ("make:5", "create:9"),
                                                     ("old:7", None), (None, "fresh:7"), ("count.1", "count.2")})

    def test_a_stripped_program_under_another_name(self):
        def build(name, shift):
            return (Recording(f"./{name}").data([(f"{name}+{0x1100 + shift:#x}", 0)], 200).data("", 200, kind=STACK)
                    .data([(f"{name}+{0x1200 + shift:#x}", 0)], 200).data(f"{name}+{0x4000 + shift:#x} (.bss)", 200))

        self.assertEqual(self.pairs(build("old", 0), build("new", 0x100)),
                         {("old+0x1100", "new+0x1200"), ("old+0x1200", "new+0x1300"), ('stack of "old"', 'stack of "new"'),
                          ("old+0x4000 (.bss)", "new+0x4100 (.bss)")})

    def test_a_real_rebuild(self):
        need_timer()
        harness.need("gcc")
        source = """#include "common.h"
            int main(void) {
                %s
                uint64_t *first = malloc(1 << 24);
                uint64_t *second = malloc(1 << 24);
                probe(memset(first, 1, 1 << 24), 1 << 21, 0.2);
                probe(memset(second, 1, 1 << 24), 1 << 21, %s);
            }"""
        for name, edit in ("old", ("", 0.1)), ("new", ("\n", 0.5)):
            (self.folder / "prog.c").write_text(source % edit)
            self.execute("gcc", "-O2", "-g", "-I", harness.SOURCE / "tests/programs", "prog.c", "-o", name)
            self.stallmap("record", "--method", "timer", "-o", f"{name}.rec", f"./{name}")
        objects = self.json("diff", "old.rec", "new.rec", "--fail-on", "growth=50", status=3)["objects"]
        self.assertEqual([(each["before"]["name"], each["name"], each["change"]) for each in objects[:2]],
                         [("main:5", "main:6", "grew"), ("main:4", "main:5", "none")])
        self.assertAlmostEqual(objects[0]["after"]["seconds"], 0.5, delta=0.2)


class Kernel(Case):
    def test_time_in_page_faults_is_the_objects(self):
        need_timer()
        program = harness.compiled("workloads/refault.c")
        keeping = {"GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967296"}
        for name, env in ("faulting.rec", {}), ("keeping.rec", keeping):
            self.stallmap("record", "-o", name, program, env={"SCALE": "30", **env})
        report = self.json("diff", "faulting.rec", "keeping.rec")
        self.assertEqual((report["total"]["change"], report["objects"][0]["change"]), ("shrank", "shrank"), report)
        self.assertIn("new_scratch", report["objects"][0]["name"])
        times = self.json("report", "faulting.rec")
        self.assertAlmostEqual(report["total"]["before"]["seconds"] / (times["user_seconds"] + times["system_seconds"]), 1, delta=0.3)
        self.stallmap("diff", "keeping.rec", "faulting.rec", "--fail-on", "growth:new_scratch=50%", status=3)


class Limits(Case):
    def test_sharing_that_appears_stays_and_goes(self):
        def run(apart, samples=400):
            return of(table=600).contended("stats", samples, apart)

        def sharing(*arguments, **more):
            return [(each["verdict"], each["data"], each["change"]) for each in self.diff(*arguments, **more)["sharing"]]

        appeared = [("false", "stats+0 and stats+8", "new")]
        self.assertEqual(sharing(run(128), run(8), "--fail-on", "false-sharing", status=3), appeared)
        for passes in "false-sharing=50%", "true-sharing", "false-sharing:table":
            self.assertEqual(sharing(run(128), run(8), "--fail-on", passes), appeared)
        self.assertEqual(sharing(run(8), run(128), "--fail-on", "false-sharing")[0][2], "gone")
        self.assertEqual(sharing(run(8), run(16, 800), "--fail-on", "false-sharing,growth")[0][2], "none")
        self.assertCountEqual(sharing(run(8), run(0), "--fail-on", "true-sharing", status=3),
                              [("false", "stats+0 and stats+8", "gone"), ("true", "stats+0", "new")])
        self.assertIn("False sharing appeared: stats+0 and stats+8, from 0% to 40%.",
                      self.stallmap("diff", *self.files(run(128), run(8))).stdout)

    def test_growth(self):
        files = self.files(of(index=2000).data([("load", 4)], 500), of(index=2000).data([("load", 9)], 1500))
        for limit, status in [("growth", 3), ("GROWTH=150%", 3), ("growth=250", 0), ("growth:load=20%", 3), ("growth:lo*", 3),
                              ("growth:index=1", 0), ("total=10", 0), ("total=90,growth:load:9=20", 3)]:
            with self.subTest(limit):
                done = self.stallmap("diff", "--fail-on", limit, *files, status=status)
                self.assertEqual("failed: load:9 grew by 200%" in done.stderr, status == 3)
        self.assertIn("the total is 40% higher, but noise", self.stallmap("diff", *files, "--fail-on", "total=10").stderr)
        self.stallmap("diff", *files, "--fail-on", "total=10", "--noise", "0", status=3)
        self.assertIn("no sampled object matches 'laod'", self.stallmap("diff", *files, "--fail-on", "growth:laod").stderr)

    def test_every_format_keeps_names_as_text(self):
        name = '=1+1,"\x1b[2J'
        files = self.files(of(kept=300), of(kept=300).contended(name, 300))
        for view in "object", "sharing":
            for form in "text", "csv", "json":
                output = self.stallmap("diff", *files, "--by", view, "--format", form, "--fail-on", "growth", status=3)
                self.assertNotIn("\x1b", output.stdout + output.stderr)
                self.assertIn("=1+1", output.stdout)
        self.stallmap("diff", *files, "--format", "csv", "-o", "out.csv")
        rows = list(csv.DictReader((self.folder / "out.csv").read_text().splitlines()))
        self.assertEqual([(row["name"], row["change"], row["seconds_before"], row["share_after"], row["growth"]) for row in rows],
                         [("'=1+1,\"\\x1b[2J", "new", "0", "0.5", ""), ("kept", "none", "0.3", "0.5", "0")])

    def test_every_json_key_is_documented(self):
        keys = set()
        output = self.stallmap("diff", *self.files(of(a=50), of(a=50).contended("b", 50)), "--format", "json").stdout
        json.loads(output, object_hook=keys.update)
        manual = (harness.SOURCE / "docs/json.md").read_text()
        self.assertEqual([key for key in keys if f"`{key}`" not in manual], [])

    def test_refusals(self):
        a, b = self.files(of(a=50), Recording())
        self.assert_refuses(["diff", a, b], "b.rec has no samples")
        self.assert_refuses(["diff", a, "absent.rec"], "absent.rec")
        for arguments, word in [([a], "two recordings"), ([a, a, a], "--vs"), ([a, "--vs"], "--vs"), (["--vs", a, a], "--vs"),
                                ([a, b, "-o", b], "overwrite"), ([a, a, "--fail-on", "size"], "growth"),
                                ([a, a, "--fail-on", "growth=-1"], "percentage"), ([a, a, "--fail-on", "total:a"], "total"),
                                ([a, a, "--format", "html"], "csv"), ([a, a, "--by", "line"], "sharing")]:
            self.assert_refuses(["diff", *arguments], word, status=2)


if __name__ == "__main__":
    harness.main()
