"""`try` binds and interleaves pages on real NUMA nodes. Emulation says nothing about the gain."""
# Runs alone.

import json

import harness
import numa_guest


class Guest(numa_guest.Case):
    def test_bind_and_interleave(self):
        self.boot([], """
            echo 0 >/proc/sys/kernel/numa_balancing
            echo never >/sys/kernel/mm/transparent_hugepage/enabled
            stallmap try --budget 300 --only 'interleave:new_*' --only 'bind:new_*' --format json placed >asked &
            until [ "$(sort -u nodes 2>/dev/null | wc -l)" -ge 3 ] || ! kill -0 $!; do sleep 1; done
            runs=$(wc -l <nodes); while [ $(wc -l <nodes) = $runs ] && kill -0 $!; do sleep 1; done
            kill $!; wait; keep asked <asked; keep nodes <nodes
            """, "remedies/placed.c")
        experiments = json.loads((self.folder / "asked").read_text())["experiments"]
        self.assertEqual({each["kind"]: each["effect"] for each in experiments},
                         {"bind": "16 MiB on the node that uses it", "interleave": "pages on 2 nodes"})
        # In eighths of each table, since the allocator has written to the block's first page already.
        placements = {tuple(round(int(pages) / 256) for pages in line.split()) for line in (self.folder / "nodes").read_text().splitlines()}
        self.assertEqual(placements, {(0, 8, 0) * 2, (8, 0, 0) * 2, (4, 4, 0) * 2})


if __name__ == "__main__":
    harness.main()
