"""`top` and `stat` on two real NUMA nodes, in an emulated machine."""

import json
import platform

import harness

SCRIPT = """
SCALE=10000 remote & pid=$!
until [ "$(grep -c 'bind:.* anon=8192' /proc/$pid/numa_maps)" = 2 ]; do sleep 0.2; done
stallmap top --batch --format json --interval 1 | while read -r line; do
    echo "$line"
    case $((++count)) in 2) migrate $pid; echo migrated ;; 5) break ;; esac
done
stallmap stat -p $pid --per node -e task-clock --duration 0.3 --interval 1 --format json
su user -c 'stallmap top --batch --count 1 --interval 0.1 --format json'
"""


class Guest(harness.Case):
    def test_the_figures_follow_the_pages(self):
        if platform.machine() != "x86_64":
            self.skipTest("the guest runs this machine's programs, and is x86-64")
        harness.need("qemu-system-x86_64", "cpio")
        files = [harness.STALLMAP, harness.compiled("workloads/remote.c"), harness.compiled("top/migrate.c")]
        done = self.execute(harness.SOURCE / "scripts/guest-run", "--step", "--memory-only-node",
                            *(word for file in files for word in ("--add", file)), SCRIPT, timeout=500)
        lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
        *documents, counts, refused = map(json.loads, lines)
        self.assertEqual([(node["id"], node["cpus"]) for node in documents[0]["nodes"]], [(0, [0]), (1, [1]), (2, [])])
        rows = [next(row for row in document["processes"] if row["name"] == "remote") for document in documents]
        print(*rows, sep="\n")
        before, after = rows[1], rows[-1]
        self.assertGreater(before["samples"]["with_node"], 10)
        self.assertGreater(before["remote_share"], 0.5)
        self.assertGreaterEqual(before["resident_by_node"]["1"], 32 << 20)
        self.assertLess(after["remote_share"], 0.05)
        self.assertLess(after["resident_by_node"]["1"], 4 << 20)
        self.assertEqual([(row["node"], row["value"] > 0) for row in counts["events"]], [(0, True), (1, False)])
        self.assertIn("perf_event_paranoid is 3", " ".join(refused["notes"]))


if __name__ == "__main__":
    harness.main()
