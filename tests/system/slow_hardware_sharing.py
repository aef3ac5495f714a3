"""False sharing by IBS, PEBS and SPE, alone and beside the timer. See slow_hardware.py."""
# Runs alone.

import harness
import profiling
from whole_runs import Case, called


class Sharing(Case):
    def test_sharing(self):
        profiling.need_two_cpus()
        for way, report, _ in self.reports("sharing", "false", scale=25):
            self.assertTrue(report["sharing"], way)
            line = report["sharing"][0]
            self.assertEqual((line["verdict"], {access["field"] for access in line["accesses"]}), ("false", {"hits", "misses"}), way)
            self.assertEqual(bool(called(report, "stats")["hitm"]), "spe" not in way, way)  # Neoverse V1 does not tell


if __name__ == "__main__":
    harness.main()
