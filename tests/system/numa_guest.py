"""An emulated machine with two NUMA nodes and a third that has only memory."""

import json

import emulation
import harness

# `filled` waits until `remote` has made its tables.
PRELUDE = """
filled() {
    until pid=$(pidof remote) && [ "$(grep -c 'bind:.* anon=8192' /proc/$pid/numa_maps)" = 2 ]; do sleep 0.3; done
}
"""


class Case(emulation.Case):
    def boot(self, options, script, *programs):
        files = [*(harness.BUILD / name for name in emulation.PRODUCT), *map(harness.compiled, programs)]
        self.emulate([*options, "--memory-only-node"], PRELUDE + script, files)

    def documents(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def rows_of_remote(self, name):
        return [next(row for row in document["processes"] if row["name"] == "remote") for document in self.documents(name)]

    def allocated_by(self, report, function):
        return next(each for each in report["objects"] if function in [frame["function"] for frame in each["site"] or ()])

    def check_tables(self, recording):
        report = self.json("report", recording, "--by", "node")
        remote, local = (self.allocated_by(report, f"new_{which}_table") for which in ("remote", "local"))
        print(f"remote shares: {remote['remote_share']} and {local['remote_share']}")
        self.assertGreaterEqual(remote["remote_share"], 0.95)
        self.assertLessEqual(local["remote_share"], 0.05)
        self.assertEqual((remote["first_touch"]["function"], remote["first_touch"]["file"][-8:]), ("table_on", "remote.c"))
        self.assertEqual([(node["cpu_list"], node["memory_only"]) for node in report["nodes"]],
                         [("0", False), ("1", False), ("", True)])
        self.assertEqual([(each["object"], each["remedy"]) for each in report["advice"] if each["kind"] == "remote"],
                         [(remote["name"], "Node 0 does the reading: bind it there.")])
        self.assertNotIn("no allocation sites", " ".join(report["notes"]))
