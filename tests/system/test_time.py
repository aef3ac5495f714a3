"""Weights, the division of CPU time, stacks, groups and advice, on recordings whose contents are known exactly."""

import json
import re
import subprocess

import harness
import made_up
from recordings import EXACT, GLOBAL, READ, SIGNAL, STACK, TIMER, WRITE, Recording
from weighted_runs import (ALLOCATOR, FAULT, IBS, MEBIBYTE, MILLISECOND, OBJECT, OPERATIONS, OTHER_KERNEL, OVERWRITTEN, PAGE_FAULT,
                           PROFILER, SAMPLER, SPINNING, THREAD, Run, refaulting)


class Case(harness.Case):
    def saved(self, run, name="made.rec", **totals):
        return run.save(self.folder / name, **totals)

    def assert_near(self, found, expected):
        self.assertEqual({key: round(value, 3) for key, value in found.items() if value}, expected)

    def shares(self, report):
        return {each["name"]: (round(each["share"], 3), each["samples"]) for each in report["objects"]}

    def text(self, *arguments):
        return self.stallmap("report", *arguments).stdout


class Weights(Case):
    def test_a_rate_that_changes_and_signals_that_overrun(self):
        for method in TIMER, SIGNAL:
            run = Run(method=method)
            run.take(100, run.named("slow"), "a", weight=3 * MILLISECOND).take(400, run.named("fast"), "b", weight=MILLISECOND // 4)
            path = self.saved(run)
            self.assertEqual(self.shares(self.json("report", path)), {"slow": (0.75, 100), "fast": (0.25, 400)})
            self.assertEqual([(row["function"], row["share"]) for row in self.json("report", path, "--by", "code")["code"]],
                             [("a", 0.75), ("b", 0.25)])

    def test_old_files_of_different_rates(self):
        slow = Recording().data("slow", 100).save(self.folder / "slow.rec")
        fast = Recording(frequency=4000).data("fast", 400).save(self.folder / "fast.rec")
        self.assertEqual(self.shares(self.json("report", slow, fast)), {"slow": (0.5, 100), "fast": (0.5, 400)})

    def test_cpu_time_leads_whichever_sampler_comes_first(self):
        def hardware(run):
            return run.take(900, run.named("busy"), sampler=run.define(SAMPLER, IBS, OPERATIONS, None, 0), weight=65536)

        def timer(run):
            return run.take(30, run.named("waited"))

        both, first = self.saved(timer(hardware(Run()))), self.saved(hardware(Run(method=IBS)), "ibs.rec")
        for files in [both], [first, self.saved(timer(Run()), "timer.rec")]:
            report = self.json("report", *files)
            self.assertEqual((report["method"], self.shares(report)), ("timer", {"waited": (1, 30)}))
        report = self.json("report", first)
        self.assertEqual((report["sampler"]["unit"], report["time"], report["objects"][0]["time_share"]), ("operations", None, None))
        self.assertNotRegex(self.text(first), r"(?m)^ *time |% of (the )?time")

    def test_periods_and_events_of_a_perf_file(self):
        perf = made_up.Perf("x86_64", "GenuineIntel,6,85,4")
        for name, config in ("page-faults", 2), ("cpu-clock", 0), ("task-clock", 1):
            perf.event(name, 1, config, more=1 << 8)
        perf.start()
        for time, (event, ip, period) in enumerate([(0, 0x403000, 9), (1, 0x401000, 3000), (2, 0x402000, 500), (1, 0x402000, 1000)]):
            perf.sample(10 + time, ip, rest=made_up.words(period), event=event)
        (self.folder / "made.data").write_bytes(perf.as_file())
        report = self.json("report", "made.data", "--by", "code")
        self.assertEqual((report["sampler"]["event"], [row["share"] for row in report["code"]]), ("cpu-clock", [0.75, 0.25]))
        self.assertRegex(" ".join(report["warnings"]), "samples of cpu-clock; 2 of page-faults, task-clock")
        self.assertIn("1 sample of page-faults", self.text("made.data", "--event", "page-faults"))
        self.assert_refuses(["report", "made.data", "--event", "cycles"], "cycles")


class Time(Case):
    def test_every_part_is_measured_where_the_kernel_is_sampled(self):
        run = refaulting(Run(sees_kernel=True), kernel_samples=1)
        table, ours = run.named("table"), run.named("ours")
        run.take(140, table).take(150).take(80, 0, "parse", activity=ALLOCATOR).take(70, run.named("lock"), "wait", activity=SPINNING)
        run.take(60, ours, activity=PROFILER).take(40, finding=1).take(40, activity=OTHER_KERNEL, kernel=True)
        path = self.saved(run, user=0.6, system=0.4)
        report = self.json("report", path)
        self.assert_near(report["time"], {"data": 0.2, "page_faults": 0.3, "kernel": 0.1, "allocator": 0.08, "spinning": 0.07,
                                          "compute": 0.15, "profiler": 0.06, "unknown": 0.04})
        self.assertEqual((report["samples"]["total"], report["samples"]["kernel"], report["time_estimated"]), (600, 400, False))
        self.assertEqual(self.shares(report)["table"], (0.233, 140))
        self.assertNotIn("ours", self.shares(report))
        self.assertEqual([(each["page_faults"], each["kernel_seconds"]) for each in report["objects"] if each["site"]], [(100000, 0.12)] * 3)
        self.assertEqual([(each["kind"], round(each["share"], 3)) for each in report["advice"]],
                         [("page-faults", 0.36), ("allocator", 0.08), ("spinning", 0.07)])
        lines = self.text(path, "--top", "9").splitlines()
        self.assertTrue(lines[1].startswith("CPU time 1.0 s: 30% page faults, 20% at data, 15% computing, 10% other kernel"), lines)
        rows = [line for line in lines if re.match(r" +\d+%  \w", line)]
        self.assertRegex(rows[0], r"42%  3 scratch arrays of hourglass\(\) +faulted in again")
        self.assertNotIn("lock", "".join(rows))
        self.assertIn("trim_threshold", report["advice"][0]["remedy"])

    def test_an_ordinary_users_kernel_time_is_an_estimate(self):
        path = self.saved(refaulting(Run(), kernel_samples=0).take(190), user=0.25, system=0.75)
        report = self.json("report", path)
        self.assert_near(report["time"], {"data": 0.06, "page_faults": 0.6, "kernel": 0.15, "compute": 0.19})
        self.assertEqual((report["time_estimated"], report["advice"][0]["kind"]), (True, "page-faults"))
        self.assertIn("~60% page faults", self.text(path))

    def test_a_few_faults_do_not_explain_much_system_time(self):
        run = Run()
        run.take(100).take(10, run.site(("load", 1)), kind=FAULT, weight=100)
        report = self.json("report", self.saved(run, user=0.1, system=0.9))
        self.assertLess(report["time"]["page_faults"], 0.01)
        self.assertEqual(report["advice"], [])

    def test_first_touches_get_no_advice(self):
        run = Run(sees_kernel=True)
        block = run.site(("load", 1))
        run.take(100).take(100, block, kind=FAULT, weight=1000).take(300, block, activity=PAGE_FAULT, kernel=True)
        path = self.saved(run)
        report = self.json("report", path)
        self.assertEqual([(each["samples"], each["page_faults"], each["repeated_page_faults"]) for each in report["objects"]], [(0, 100000, 0)])
        self.assertEqual(report["advice"], [])
        self.assertIn("faulted in once", self.text(path))
        for view in "field", "code", "stack", "node", "rank":
            self.text(path, "--by", view)

    def test_by_signal_more_faults_than_pages_are_repeats(self):
        for resident, advice in (4 * MEBIBYTE, ["page-faults"]), (400 * MEBIBYTE, []):
            run = Run(sees_kernel=True, method=SIGNAL)
            run.take(100).take(300, run.site(("load", 1)), activity=PAGE_FAULT, flags=WRITE)
            report = self.json("report", self.saved(run, faults=100000, resident=resident))
            self.assertEqual(([each["kind"] for each in report["advice"]], report["objects"][0]["page_faults"]), (advice, None))

    def test_memory_is_not_the_problem(self):
        run = Run()
        path = self.saved(run.take(600, 0, "mix").take(395, run.named("small"), "look").take(5, run.named("rare"), "look"))
        report, text = self.json("report", path), " ".join(self.text(path).split())
        self.assertEqual((report["memory_bound"], report["advice"]), (False, []))
        self.assertRegex(text, r"Memory is not the problem.*hottest functions are mix \(60%\) and look \(40%\)")
        self.assertNotIn("rare", text)

    def test_remote_data_smaller_than_a_page_gets_no_advice(self):
        for size, advice in (MEBIBYTE, ["remote"]), (16, []):
            run = Recording(nodes=["0-1", "2"])
            table, code, node_1 = run.define(OBJECT, GLOBAL, 1, "table"), run.code("work"), 2
            for _ in range(500):
                at = run.random.randrange(size // 8) * 8
                run.sample(code, EXACT, 1, READ, MEBIBYTE + at, at, size, table, 0, 0, 0, node_1)
            report = self.json("report", run.save(self.folder / "made.rec"))
            self.assertEqual((report["objects"][0]["remote_share"], [each["kind"] for each in report["advice"]]), (1, advice))

    def test_threads_on_one_cpu(self):
        for second_cpu, warned in (1, True), (2, False):
            run = Run()
            for turn in range(100):
                run.take(3, thread=1 + turn % 2, cpu=second_cpu if turn % 2 else 1)
            self.assertEqual("one CPU" in self.text(self.saved(run)), warned)

    def test_a_thread_is_one_across_exec_and_all_stacks_are_one_row(self):
        run = Run()
        again = run.define(THREAD, 100, 100, "second")
        for thread in 1, 2, again:
            run.take(50, run.define(OBJECT, STACK, 1, None, None, thread), thread=thread)
        path = self.saved(run)
        self.assertEqual([(row["tid"], row["name"], row["samples"]) for row in self.json("report", path, "--by", "thread")["threads"]],
                         [(100, "second", 100), (101, "prog", 50)])
        self.assertRegex(self.text(path), r"100%  thread stacks")


class Sweeps(Case):
    def swept(self, size, step, bandwidth=0, unsteadiness=0.05):
        run, at = Run(bandwidth=bandwidth), 0
        array = run.named("array")
        for _ in range(600):
            at += int(step * run.random.gauss(1, unsteadiness)) // 8 * 8
            run.take(1, array, size=size, offset=at % size)
        run.burst(array, range(0, 80, 8), size)
        report = self.json("report", self.saved(run, user=0.6))
        return report["objects"][0]["bytes_per_second"], [each["kind"] for each in report["advice"]]

    def test_speed_and_the_machines_limit(self):
        for bandwidth, advice in (0, []), (10 * 10**9, ["bandwidth"]), (40 * 10**9, []):
            speed, given = self.swept(256 * MEBIBYTE, 9_000_000, bandwidth)
            self.assertAlmostEqual(speed / 9e9, 1, delta=0.03)
            self.assertEqual(given, advice)

    def test_no_speed_where_a_whole_pass_fits_between_samples(self):
        self.assertIsNone(self.swept(8 * MEBIBYTE, 10_000_000)[0])
        self.assertAlmostEqual(self.swept(8 * MEBIBYTE, 200_000)[0] / 2e8, 1, delta=0.03)

    def test_scattered_reads_need_a_large_table(self):
        for size, advice in (64 * MEBIBYTE, ["scattered"]), (MEBIBYTE // 2, []):
            run = Run()
            table = run.named("table")
            run.take(1000, table, size=size).burst(table, [run.random.randrange(size) for _ in range(10)], size)
            self.assertEqual([each["kind"] for each in self.json("report", self.saved(run))["advice"]], advice)

    def test_scattered_writes_hold_up_the_stores_behind_them(self):
        run, size = Run(), 64 * MEBIBYTE
        table, recent = run.named("table"), run.named("recent")
        run.take(100, table, size=size, flags=WRITE).burst(table, [run.random.randrange(size) for _ in range(10)], size)
        run.take(800, recent, size=256, flags=WRITE).take(100, recent, "elsewhere", size=256, flags=WRITE)
        path = self.saved(run)
        advice, = self.json("report", path)["advice"]
        self.assertEqual((advice["kind"], advice["object"], round(advice["share"], 2)), ("scattered", "table", 0.9))
        self.assertRegex(advice["evidence"], "work writes all over .* of table, 10% of the time, or up to 90%")
        self.assertNotIn("not the problem", self.text(path))


class Stacks(Case):
    def setUp(self):
        super().setUp()
        run = Run()
        table, nodes = run.named("table"), run.site(("new;node", 5))
        run.take(300, table, "helper", stack=run.stack("main", "often")).take(100, table, "helper", stack=run.stack("main", "seldom"))
        run.take(400, 0, "walk", stack=run.stack("deep", cut=1), finding=OVERWRITTEN, thread=1)
        run.burst(nodes, range(0, 8000, 800), 8192, "walk")
        run.take(200, 0, "mix", stack=run.stack("main", "seldom"), thread=2)
        self.path = self.saved(run)

    def test_folded(self):
        self.assertEqual(self.text(self.path, "--format", "folded").splitlines(), [
            "[cut];deep;walk;[heap] new:node:5 400000", "main;often;helper;[global] table 300000",
            "main;seldom;helper;[global] table 100000", "main;seldom;mix;[no memory access] 200000"])

    def test_who_reaches_an_object(self):
        rows = [(row["stack"], row["share"]) for row in self.json("report", self.path, "--by", "stack")["stacks"] if row["object"] == "table"]
        self.assertEqual(rows, [("helper < often:1 < main:1", 0.3), ("helper < seldom:1 < main:1", 0.1)])
        self.assertRegex(self.text(self.path, "--by", "stack"), r"40%  walk < deep:1 < \[cut\]")

    def test_pprof(self):
        harness.need("go")
        self.stallmap("report", self.path, "--format", "pprof", "-o", "profile.pb.gz")
        top = self.execute("go", "tool", "pprof", "-top", "-cum", "profile.pb.gz", env={"GOTOOLCHAIN": "local", "PPROF_TMPDIR": str(self.folder)})
        for function, percent in ("main", 60), ("often", 30), ("seldom", 30):
            self.assertRegex(top.stdout, rf"(?m) {percent}(\.00)?%  {function}$")

    def test_focus(self):
        for focus, share, objects in [("seldom", 0.3, {"table": (0.333, 100)}), ("table", 0.4, {"table": (1, 400)}),
                                      ("object:new;node:5", 0.4, {"new;node:5": (1, 400)}), ("101", 0.2, {})]:
            report = self.json("report", self.path, "--focus", focus)
            self.assertEqual((report["focus"]["share"], self.shares(report)), (share, objects))
        self.assertEqual(len(self.json("report", self.path, "--focus", "often", "--by", "sample")["raw_samples"]), 300)
        piped = subprocess.run([harness.STALLMAP, "report", "-", "--focus", "often", "--format", "json"], input=self.path.read_bytes(),
                               capture_output=True, check=True)
        self.assertEqual(json.loads(piped.stdout)["samples"]["total"], 300)
        self.assert_refuses(["report", self.path, "--focus", "thread:table"], "thread:table")

    def test_focus_on_one_side_keeps_the_sharing(self):
        path = Recording().contended("counts", 400).save(self.folder / "shared.rec")
        [line] = self.json("report", path, "--focus", "101")["sharing"]
        self.assertEqual((line["share"], {each["tid"] for each in line["accesses"]}), (1, {100, 101}))


if __name__ == "__main__":
    harness.main()
