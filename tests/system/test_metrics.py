"""Metric expressions: the grammar, the vendors' catalogues, and `stat -M`."""

import json
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path

import harness
import pmus

NAME = r"(?<![\w.])(?!\d+\.?\d*(?:e-?\d+)?(?![\w.]))#?(?:[\w.:@?]|\\[-,=])+"
KEYWORDS = {"if", "else", "min", "max", "d_ratio"}


def python_value(expression):
    """What Python makes of it when each name stands for its length, or None where the languages differ."""
    text = re.sub(r"(?:has_event|source_count|strcmp_cpuid_str)(?=\()", "", expression)
    text = re.sub(NAME, lambda m: m[0] if m[0] in KEYWORDS else str(len(re.sub(r"[\\#]", "", m[0]))), text)
    try:
        return None if re.search("[|&^]", text) else eval(text, {"d_ratio": lambda a, b: b and a / b})
    except ZeroDivisionError:
        return None


class Expressions(harness.Case):
    def values(self, expressions):
        done = self.execute(harness.BUILD / "test/parse-metrics", input="\n".join(expressions) + "\n")
        return done.stdout.splitlines()

    def test_precedence_and_functions(self):
        cases = {"1 + 2 * 3": "7", "8 - 3 - 2": "3", "- -2 * -3": "-6", "7.9 % 3": "1", "1e3 + .5 + 25e-2": "1000.75",
                 "1 if 0 else 2 if 0 else 3": "3", "1 | 0 ^ 1": "1", "1 ^ 1 & 0": "1", "2 > 1 & 4 < 5": "1",
                 "1 / 0": "nan", "d_ratio(1, 0)": "0", "min(1 / 0, 2)": "nan", "1 / 0 if 0 else 4": "4",
                 r"cpu@a\,b\=1@ - 4k_alias": "2", "iffy + #smt_on": "10", "+".join(["1"] * 100000): "100000"}
        self.assertEqual(self.values(cases), list(cases.values()))

    def test_errors_give_the_place(self):
        cases = {"": "at the end", "1 +* 2": "column 4", "(1": "')' at the end", "a b": "an operator at column 3",
                 "1 if 2": "'else'", "min(1)": "',' at column 6", "1 >= 2": "column 4", "(" * 100000: "200 deep",
                 "1" * (2**20 + 1): "longer than"}
        for message, words in zip(self.values(cases), cases.values()):
            self.assertIn(words, message)

    def test_random_arithmetic_agrees_with_python(self):
        chance = random.Random(4)

        def term(depth):
            if not depth:
                return chance.choice(["2", "3.5", "abc", "-x"])
            shape = chance.choice(["{} + {}", "{} - {}", "{} * {}", "{} / {}", "({})", "max({}, {})", "({} if {} else {})"])
            return shape.format(*(term(chance.randrange(depth)) for _ in range(3)))

        self.assert_agrees_with_python([term(5) for _ in range(500)])

    def assert_agrees_with_python(self, expressions):
        compared = 0
        for expression, value in zip(expressions, self.values(expressions), strict=True):
            self.assertNotIn("error", value, expression)
            if (expected := python_value(expression)) is not None:
                self.assertAlmostEqual(float(value), expected, delta=abs(expected) * 1e-9, msg=expression)
                compared += 1
        self.assertGreater(compared, len(expressions) / 2)

    def test_every_vendor_metric(self):
        expressions = [entry[key] for entry in vendor_entries() for key in ("MetricExpr", "MetricThreshold") if key in entry]
        self.assertGreater(len(expressions), 1800)
        self.assert_agrees_with_python(expressions)


def unpacked(cache=[]):
    if not cache:
        harness.need("tar", "zstd")
        archives = list(harness.data("catalogs").glob("*.tar.zst"))
        cache.append(tempfile.TemporaryDirectory())
        for archive in archives:
            subprocess.run(["tar", "xf", archive, "-C", cache[0].name], check=True)
    return Path(cache[0].name)


def vendor_entries(pattern="**/*.json"):
    texts = (path.read_text() for path in unpacked().glob(pattern))
    return [entry for text in texts if "MetricExpr" in text for entry in json.loads(text)]


class Metrics(harness.Case):
    def metrics(self, *arguments):
        self.stallmap("stat", "--format", "json", "-o", "out.json", *arguments, "--", "true")
        result = json.loads((self.folder / "out.json").read_text())
        return {row["name"]: row for row in result["events"] + result["metrics"]}

    def test_own_metrics(self):
        rows = self.metrics("-M", r"bytes = page\-faults * 4096", "-M", "each=bytes / #num_cpus_online",
                            "-M", "safe=nonesuch if has_event(nonesuch) else 5", "-M", "void=1/0")
        self.assertEqual(list(rows), ["page-faults", "bytes", "each", "safe", "void"])
        self.assertEqual(rows["each"]["value"], rows["page-faults"]["value"] * 4096 / os.cpu_count())
        self.assertEqual((rows["safe"]["value"], rows["void"]["value"]), (5, None))

    def test_a_catalogue_with_groups_and_scales(self):
        catalog = [{"MetricName": "twice", "MetricExpr": "2 * faults", "MetricGroup": "A;Mine", "ScaleUnit": "100%"},
                   {"MetricName": "more", "MetricExpr": "twice + 1", "MetricGroup": "Mine"},
                   {"MetricName": "absent", "MetricExpr": "nonesuch@x@ + 1", "MetricGroup": "Mine"},
                   {"MetricName": "retiring", "MetricExpr": "faults:R * cpu@r1@R", "MetricGroup": "Mine"},
                   {"MetricName": "loop", "MetricExpr": "pool"}, {"MetricName": "pool", "MetricExpr": "loop"}]
        pmus.write(self.folder / "catalog", {"mapfile.csv": "Family-model,Version,Filename,EventType\n.*,v1,any,core",
                                             "any/metrics.json": json.dumps(catalog)})
        rows = self.metrics("--catalog", "catalog", "-M", "mine")
        faults = rows["faults"]["value"]
        self.assertEqual((rows["twice"]["value"], rows["twice"]["unit"]), (200 * faults, "%"))
        self.assertEqual(rows["more"]["value"], 2 * faults + 1)
        self.assertEqual((rows["absent"]["value"], rows["absent"]["status"]), (None, "not supported"))
        self.assertIn("stallmap does not measure retirement latencies", rows["retiring"]["note"])
        self.assert_refuses(["stat", "--catalog", "catalog", "-M", "loop", "true"], "in terms of itself", status=125)

    def test_mistakes_are_named(self):
        for request, words in [("x=1+", "metric x: expected"), ("x=fautls", "fautls"), ("x=#cores", "no #cores"),
                               ("=1", "NAME=EXPRESSION"), ("nonesuch", "no metric"),
                               ("x=(page-faults - 1)/2", r"write \- within the name page-faults")]:
            self.assert_refuses(["stat", "-M", request, "true"], words, status=125)

    def plan(self, cpu, request):
        pmus.set_cpu(self.folder, cpu)
        pmus.write(self.folder, {"sys/devices/system/cpu/online": "0-1"})
        return self.json("stat", "--sysroot", ".", "--dry-run", "--catalog", unpacked() / "arch/x86", "-M", request)

    def test_top_down_on_sapphire_rapids(self):
        aliases = {f"topdown-{name}": f"event=0,umask={0x80 + number}"
                   for number, name in enumerate(["retiring", "bad-spec", "fe-bound", "be-bound"])}
        pmus.add_pmu(self.folder, "cpu", 4, pmus.INTEL_CORE, {"slots": "event=0,umask=4", **aliases})
        plan = self.plan("GenuineIntel-6-8F-8", "tma_retiring")
        self.assertEqual(plan[0]["config"], "0x400")
        self.assertEqual(sorted((row["config"], row["group"]) for row in plan[1:]),
                         [(f"0x8{number}00", 1) for number in range(4)])

    def test_every_metric_of_a_cpu_binds_at_once(self):
        pmus.add_pmu(self.folder, "cpu", 4, pmus.INTEL_CORE)
        names = ",".join(entry["MetricName"] for entry in vendor_entries("arch/x86/skylakex/*.json") if "MetricName" in entry)
        configs = {row["name"]: row.get("config") for row in self.plan("GenuineIntel-6-55-4", names)}
        self.assertEqual(configs["IDQ_UOPS_NOT_DELIVERED.CORE"], "0x19c")
        self.assertEqual(configs["cpu/L1D_PEND_MISS.FB_FULL,cmask=1/"], "0x1000248")


if __name__ == "__main__":
    harness.main()
