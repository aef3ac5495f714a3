"""What the tests of `top` share: processes to look at, and a saved machine with one."""

import subprocess

import harness
import pmus

# Software events in the places of remote reads, local reads, cycles and instructions.
SOFTWARE_EVENTS = "page-faults,major-faults,task-clock,cpu-clock"
NODES = "sys/devices/system/node"


class TopCase(harness.Case):
    def setUp(self):
        super().setUp()
        self.program = harness.compiled("top/subject.c")

    def subject(self, mode, name="subject", **options):
        process = self.enterContext(subprocess.Popen([self.program, mode, name],
                                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options))
        process.code, process.table = map(int, process.stdout.readline().split())
        return process

    def saved_machine(self):
        """Nodes 0 and 5, of which 5 has only memory, and process 77 in a resctrl group."""
        root = self.folder / "root"
        stat = "77 (a) b) S 1" + " 0" * 15 + " 1 0 9 0 1536"
        group = "sys/fs/resctrl/mon_groups/web/mon_data"
        pmus.write(root, {
            "sys/devices/system/cpu/online": "0-2", f"{NODES}/node0/cpulist": "0-3\n\0", f"{NODES}/node5/cpulist": "",
            f"{NODES}/node0/meminfo": "\n".join(f"Node 0 {key}: {size} kB" for key, size in [
                ("MemTotal", 4194304), ("MemFree", 1048576), ("Active(anon)", 9), ("Active", 7168), ("Dirty", 12),
                ("Writeback", 34)]),
            f"{NODES}/node5/meminfo": "Node 5 MemTotal: 8388608 kB",
            "proc/77/stat": stat, "proc/77/task/77/stat": stat, "proc/77/cpu_resctrl_groups": "res:/\nmon:web",
            "proc/77/numa_maps": "400000 default file=/a\\040N0=9 mapped=3 N0=2 N5=1 kernelpagesize_kB=4\n"
                                 "600000 prefer (many):5 huge N5=3 kernelpagesize_kB=2048\n800000 default",
            **{f"{group}/mon_L3_0{n}/llc_occupancy": 3 << 20 for n in (0, 1)},
            **{f"{group}/mon_L3_0{n}/mbm_total_bytes": 5 for n in (0, 1)},
            **{f"{group}/mon_L3_0{n}/mbm_local_bytes": "Unavailable" for n in (0, 1)}})
        return root
