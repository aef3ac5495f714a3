"""The whole product in single-stepped guests: for a user whom Debian's kernel refuses events, and on arm64."""
# Runs alone.

import emulation
from harness import BUILD, compiled, main
from profiling import ProfileCase, matching

PROGRAMS = ["workloads/split.c", "workloads/sharing.c", "awkward/processes.c", "awkward/signals.c"]

# `profile METHOD` records two workloads as the ordinary user, single-stepped once split has nearly filled its
# tables. `compare METHOD PROGRAM` prints the behaviours that profiling changes. A single-stepped recorder cannot keep
# up with stacks, and an emulated core seldom stops at the shared line, so `sharing` needs a long run.
FUNCTIONS = """
chmod 777 /tmp
echo 0 >/proc/sys/kernel/numa_balancing
record() {
    su user -c "SCALE=$2 stallmap record --no-stacks --method $1 -o $3.rec -- $3 $4" 2>/dev/null | keep $3-$1.out
    keep $3-$1.rec <$3.rec
}
profile() {
    GLIBC_TUNABLES=glibc.cpu.x86_rep_stosb_threshold=0x7fffffff record $1 60 split &
    until [ "$(cut -d' ' -f2 /proc/$(pidof split)/statm 2>/dev/null || echo 0)" -gt 85000 ]; do sleep 0.05; done
    echo guest-run:step on
    wait
    record $1 60 sharing false
    echo guest-run:step off
}
compare() {
    for behaviour in $($2); do
        plain=$($2 $behaviour 2>/dev/null; echo $?)
        ours=$(stallmap record --method $1 -- $2 $behaviour 2>/dev/null; echo $?)
        [ "$plain" = "$ours" ] || echo "changed by $1: $2 $behaviour: $plain; $ours"
    done 2>/dev/null
}
"""


class Guest(emulation.Case, ProfileCase):
    def report(self, name, method):
        print(self.stallmap("report", f"{name}.rec").stdout)
        report = self.json("report", f"{name}.rec")
        self.assertEqual(report["method"], method)
        return report

    def check_split(self, name, method, few_samples=False):
        report = self.report(name, method)
        truth = {name: float(share) for name, share in map(str.split, (self.folder / f"{name}.out").read_text().splitlines())}
        found = {name: sum(code["share"] for each in matching(report, name) for code in each["code"]
                           if code["function"] == "probe") for name in truth}
        samples = sum(found.values()) * report["samples"]["total"]
        # An emulated arm64 core stops at the load no more often than elsewhere, which leaves few samples.
        margin = max(0.06, 2 / samples ** 0.5) if few_samples else 0.06
        found = {name: round(share / sum(found.values()), 3) for name, share in found.items()}
        print(truth, found, round(samples))
        for name, share in truth.items():
            self.assertAlmostEqual(found[name], share, delta=margin)

    def check_sharing(self, name, method):
        report = self.report(name, method)
        accesses = self.assert_sharing(report, "false", "field", ["hits", "misses"])
        self.assertEqual({access["function"] for access in accesses}, {"count"})
        self.assertNotIn("no allocation sites", " ".join(report["notes"]))

    def test_an_ordinary_user_at_paranoid_3(self):
        files = [*(BUILD / name for name in emulation.PRODUCT), *(compiled(name, "-O2", "-g", "-w") for name in PROGRAMS)]
        files.append(self.execute("gcc", "-print-file-name=libgcc_s.so.1").stdout.strip())
        printed = self.emulate([], FUNCTIONS + """
            cat /proc/sys/kernel/perf_event_paranoid
            LD_LIBRARY_PATH=/bin compare signal signals
            profile auto""", files)
        self.assertEqual(printed, ["3"])
        self.check_split("split-auto", "signal")
        self.check_sharing("sharing-auto", "signal")
        self.assertIn("perf_event_paranoid=2", " ".join(self.json("report", "split-auto.rec")["notes"]))

    def test_arm64(self):
        files = [*self.build_for_arm64(), *(emulation.ARM64 / name for name in emulation.PRODUCT),
                 *(compiled(name, "-O2", "-g", "-w", compiler="aarch64-linux-gnu-gcc") for name in PROGRAMS),
                 "/usr/aarch64-linux-gnu/lib/libgcc_s.so.1"]
        printed = self.emulate(["--arch", "arm64"], "ln -s /bin /lib" + FUNCTIONS + """
            echo 2 >/proc/sys/kernel/perf_event_paranoid
            compare signal processes; compare signal signals
            for method in timer signal; do
                profile $method
            done""", files)
        self.assertEqual(printed, [])
        for method in "timer", "signal":
            with self.subTest(method=method):
                self.check_split(f"split-{method}", method, few_samples=True)
                self.check_sharing(f"sharing-{method}", method)


if __name__ == "__main__":
    main()
