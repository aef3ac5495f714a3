"""`record`, `top` and `stat` on real NUMA nodes, while a program's pages move from node 1 to 2, and then to 0."""
# Runs alone.

import csv
import io
import json

import harness
import numa_guest

# Only single-stepping gives addresses, and it slows all else tenfold, so it is on for a second at a time.
SCRIPT = """
SCALE=1000000 stallmap record --no-breakpoints --frequency 101 -- remote 2>/dev/null &
filled
touch top; stallmap top -p $pid -s low --format json --interval 0.5 >top & top=$!
watch() {
    first=$(($(wc -l <top) + 3))
    until tail -n +$first top | grep '"with_node": *[1-9][0-9].*}$' >lines && [ $(wc -l <lines) -ge 4 ]; do
        echo guest-run:step on; sleep 1.5; echo guest-run:step off; sleep 0.2
    done
    keep $1 <lines
}
watch before
sleep 1.5; keep before.rec <stallmap.rec
migrate $pid 1 2; watch far
migrate $pid 2 0; watch near
stallmap stat -p $pid --per node -e task-clock --duration 0.2 --format json | keep counts
kill $top $pid; wait
keep all.rec <stallmap.rec
"""


class Guest(numa_guest.Case):
    def test_the_figures_follow_the_pages(self):
        self.boot([], SCRIPT, "workloads/remote.c", "top/migrate.c")
        self.check_tables("before.rec")
        self.check_top()
        self.check_moves()
        counts = json.loads((self.folder / "counts").read_text())
        self.assertEqual([(row["node"], row["value"] > 0) for row in counts["events"]], [(0, True), (1, False)])

    def check_top(self):
        nodes = self.documents("before")[0]["nodes"]
        self.assertEqual([(node["id"], node["cpus"]) for node in nodes], [(0, [0]), (1, [1]), (2, [])])
        for name, home in ("before", "1"), ("far", "2"), ("near", "0"):
            rows = self.rows_of_remote(name)
            print(name, [row["samples"] for row in rows])
            self.assertEqual([node for node, size in rows[-1]["resident_by_node"].items() if size >= 32 << 20], sorted({"0", home}))
            remote, placed = (sum(row["samples"][key] for row in rows) for key in ("remote", "with_node"))
            self.assertTrue(remote == 0 if home == "0" else remote > placed / 2, (remote, placed))
            shares = {each["remote_share"] for row in rows for each in row["objects"] if each["area"]}
            self.assertEqual(shares - {None}, {0} if home == "0" else {0, 1}, rows)

    def check_moves(self):
        table = self.allocated_by(self.json("report", "all.rec"), "new_remote_table")["name"]
        samples = csv.DictReader(io.StringIO(self.stallmap("report", "all.rec", "--by", "sample", "--format", "csv").stdout))
        homes = [row["node"] for row in samples if row["object"] == table and row["node"]]
        self.assertEqual((homes[0], homes[-1], set(homes)), ("1", "0", {"0", "1", "2"}))
        self.assertRegex(self.stallmap("report", "all.rec", "--by", "node").stdout,
                         r"\n +0 +0( +[<\d.]+%){3}\n.*\n +2 +memory only\n")


if __name__ == "__main__":
    harness.main()
