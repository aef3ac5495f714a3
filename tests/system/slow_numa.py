"""`record`, `top` and `stat` on real NUMA nodes, while a program's pages move from node 1 to 2, and then to 0."""

import csv
import io
import itertools

import harness
import numa_guest

SCRIPT = """
SCALE=1000000 stallmap record --no-breakpoints -- remote 2>/dev/null &
filled
echo guest-run:step
# Watches until two intervals in a row have had enough samples.
watch() {
    stallmap top -p $pid --format json --interval 1 | awk '/"with_node": *[0-9][0-9]/ {print; if (++n == 2) exit}' | keep $1
}
watch before
keep before.rec <stallmap.rec
migrate $pid 1 2; watch far
migrate $pid 2 0; watch near
stallmap stat -p $pid --per node -e task-clock --duration 0.2 --interval 1 --format json | keep counts
kill $pid; wait
keep all.rec <stallmap.rec
"""


class Guest(numa_guest.Case):
    def test_the_figures_follow_the_pages(self):
        self.boot("--step-later", SCRIPT, "workloads/remote.c", "top/migrate.c")
        self.check_tables("before.rec")
        self.check_top()
        self.check_moves()
        counts, = self.documents("counts")
        self.assertEqual([(row["node"], row["value"] > 0) for row in counts["events"]], [(0, True), (1, False)])

    def check_top(self):
        nodes = self.documents("before")[0]["nodes"]
        self.assertEqual([(node["id"], node["cpus"]) for node in nodes], [(0, [0]), (1, [1]), (2, [])])
        for name, home in ("before", "1"), ("far", "2"), ("near", "0"):
            rows = self.rows_of_remote(name)
            print(name, [row["samples"] for row in rows])
            self.assertEqual([node for node, size in rows[-1]["resident_by_node"].items() if size >= 32 << 20], sorted({"0", home}))
            # In so few samples the share itself is uncertain, but not which table is remote.
            shares = {each["remote_share"] for row in rows for each in row["objects"] if each["area"]} - {None}
            self.assertEqual(max(shares), 0 if home == "0" else 1, rows)

    def check_moves(self):
        table = self.allocated_by(self.json("report", "all.rec"), "new_remote_table")["name"]
        samples = csv.DictReader(io.StringIO(self.stallmap("report", "all.rec", "--by", "sample", "--format", "csv").stdout))
        homes = [row["node"] for row in samples if row["object"] == table and row["node"]]
        self.assertEqual([home for home, run in itertools.groupby(homes) if len(list(run)) > 20][-1], "0")
        self.assertEqual((homes[0], set(homes)), ("1", {"0", "1", "2"}))
        self.assertRegex(self.stallmap("report", "all.rec", "--by", "node").stdout,
                         r"\n +0 +0( +[<\d.]+%){3}\n.*\n +2 +memory only\n")


if __name__ == "__main__":
    harness.main()
