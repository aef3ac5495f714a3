"""Helpers for tests that profile a program and look at the report."""

import csv
import ctypes
import functools
import json
import math
import os
import platform
import struct
import unittest

from harness import STALLMAP, Case

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]
ROUNDS = int(os.environ.get("ROUNDS", 1))
TIMER, SIGNAL = METHODS = ("--method", "timer"), ("--method", "signal")
# Three times the samples, for a program that a fast machine finishes with too few. The budget grows by their cost.
DENSE = (*TIMER, "-F", "3001", "--overhead", "8")


@functools.cache
def kernel_refusal(user=None, whole_cpu=False):
    """Asks the kernel itself for a cpu-clock event, so that no fault of stallmap's can look like a reason to skip."""
    if not (child := os.fork()):
        if user is not None:
            os.setuid(user)
        software, size, exclude_kernel = 1, 64, 1 << 5
        attributes = struct.pack("II32xQ16x", software, size, exclude_kernel)
        perf_event_open = {"x86_64": 298, "aarch64": 241}.get(platform.machine(), -1)
        arguments = map(ctypes.c_long, (*((-1, 0) if whole_cpu else (0, -1)), -1, 0))
        opened = ctypes.CDLL(None, use_errno=True).syscall(perf_event_open, attributes, *arguments)
        os._exit(ctypes.get_errno() if opened < 0 else 0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def need_perf_events(user=None, whole_cpu=False):
    if cause := kernel_refusal(user, whole_cpu):
        who = " for whole CPUs" * whole_cpu + " to an ordinary user" * (user is not None)
        raise unittest.SkipTest(f"the kernel refuses perf_event_open{who}: {os.strerror(cause)}")


def need_timer():
    need_perf_events()
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("the expected shares were established on x86-64")


def need_restricted_user():
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if os.getuid() != 0 or setting.read() != "2\n":
            raise unittest.SkipTest("this needs root, to become another user, and kernel.perf_event_paranoid at 2")


def need_two_cpus():
    if len(os.sched_getaffinity(0)) < 2:
        raise unittest.SkipTest("threads cannot contend on one CPU")


def matching(report, name):
    """The objects that have this name, or this function in their allocation site."""
    return [each for each in report["objects"]
            if each["name"] == name or name in [frame["function"] for frame in each["site"]]]


def share(report, name):
    return sum(each["share"] for each in matching(report, name))


def standard_error(share, samples):
    return math.sqrt(share * (1 - share) / samples)


def printed_shares(output):
    """What a workload that times itself prints."""
    return {name: float(share) for name, share in map(str.split, output.splitlines())}


class ProfileCase(Case):
    options = TIMER

    def profile(self, *command, options=None, scale=None, launcher=(), env=None, **more):
        """Records a command and returns the JSON report. Its output is left in self.output."""
        options = self.options if options is None else options
        if "timer" in options:
            need_timer()
        env = {**(env or {}), **({"SCALE": str(scale)} if scale else {})}
        self.output = self.execute(*launcher, STALLMAP, "record", *options, "--", *command, env=env, **more).stdout
        return self.json("report")

    def samples(self):
        return list(csv.DictReader(self.stallmap("report", "--by", "sample", "--format", "csv").stdout.splitlines()))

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
