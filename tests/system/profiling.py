"""Helpers for tests that profile a program and look at the report."""

import functools
import json
import os
import platform
import subprocess
import unittest

from harness import STALLMAP, Case

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]
ROUNDS = int(os.environ.get("ROUNDS", 1))


@functools.cache
def timer_refusal():
    done = subprocess.run([STALLMAP, "record", "-o", "/dev/null", "--method", "timer", "true"], capture_output=True)
    return done.stderr.decode().strip() if done.returncode else None


def need_timer():
    if timer_refusal():
        raise unittest.SkipTest(timer_refusal())
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("the expected shares were established on x86-64")


def need_two_cpus():
    if len(os.sched_getaffinity(0)) < 2:
        raise unittest.SkipTest("threads cannot contend on one CPU")


def matching(report, name):
    """The objects that have this name, or this function in their allocation site."""
    return [each for each in report["objects"]
            if each["name"] == name or name in [frame["function"] for frame in each["site"]]]


def share(report, name):
    return sum(each["share"] for each in matching(report, name))


class ProfileCase(Case):
    def profile(self, *command, options=("--method", "timer"), scale=None, launcher=(), **more):
        """Records a command and returns the JSON report. Its output is left in self.output."""
        if "timer" in options:
            need_timer()
        env = {"SCALE": str(scale)} if scale else None
        self.output = self.execute(*launcher, STALLMAP, "record", *options, "--", *command, env=env, **more).stdout
        return self.json("report")

    def found(self, report, name):
        self.assertTrue(matching(report, name), f"no {name} in {self.brief(report)}")
        return matching(report, name)[0]

    def brief(self, report):
        return json.dumps({"samples": report["samples"], "sharing": report["sharing"][:2], "notes": report["notes"],
                           "objects": [(each["name"], round(each["share"], 3)) for each in report["objects"][:14]]})

    def assert_sharing(self, report, verdict, key, expected):
        """The hottest contended line has this verdict, and its accesses have these values of `key`."""
        self.assertEqual({line["verdict"] for line in report["sharing"]}, {verdict}, self.brief(report))
        accesses = report["sharing"][0]["accesses"]
        self.assertEqual({access[key] for access in accesses}, set(expected), self.brief(report))
        self.assertGreaterEqual(len({access["tid"] for access in accesses}), 2)
        return accesses
