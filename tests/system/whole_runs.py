"""Records a workload by each hardware method of the live stand-in, alone and beside the timer."""

import profiling
import standin

MACHINES = {"ibs": "zen4 6.14 2", "pebs": "sapphire-rapids 6.1 2", "spe": "neoverse 6.1 2"}
WAYS = [(setup, hardware, method) for hardware, setup in MACHINES.items() for method in (hardware, "auto")]


def called(report, name):
    [found] = [each for each in report["objects"] if name in [each["name"], *(frame["function"] for frame in each["site"][:1])]]
    return found


class Case(standin.Case):
    def setUp(self):
        super().setUp()
        profiling.need_timer()

    def record(self, setup, method, source, *arguments, scale=100, env=None):
        done = self.live(setup, "record", "--method", method, "--", standin.counted(source), *arguments,
                         env={"SCALE": str(scale), **(env or {})})
        return self.json("report"), done.stdout

    def reports(self, workload, *arguments, scale, ways=WAYS):
        for setup, hardware, method in ways:
            report, output = self.record(setup, method, f"tests/workloads/{workload}.c", *arguments, scale=scale)
            self.assertEqual((report["method"], report["hardware_method"], report["ranked_by"]),
                             ("timer", hardware, "time") if method == "auto" else (hardware, hardware, "latency"))
            self.assertNotIn("disagree", " ".join(report["notes"]))
            yield f"{hardware} by {method}", report, output
