"""Real cycle counts, overflow interrupts and user-space reads, on the PMU of an emulated arm64 machine."""

import json

import emulation
import harness


class Guest(emulation.Case):
    def test_cycles_callbacks_and_reads_without_system_calls(self):
        files = [emulation.ARM64 / "test/count-hardware", *self.build_for_arm64("count-hardware")]
        script = "ln -s /bin /lib; count-hardware; echo 1 >/proc/sys/kernel/perf_user_access; count-hardware"
        by_kernel, by_register = map(json.loads, self.emulate(["--arch", "arm64", "--nodes", 1], script, files))
        print(by_kernel, by_register, sep="\n")
        self.assertGreaterEqual(by_kernel["read_calls"], 1000)
        self.assertLess(by_register["read_calls"], 5)
        for seen in by_kernel, by_register:
            self.assertGreater(seen["once"], 1e6)
            self.assertGreater(seen["four_times"], 1e6)
            self.assertEqual(seen["backwards"], 0)
            # The stopped count comes from the kernel, so the two ways of reading must agree.
            self.assertLessEqual(seen["last"], seen["stopped"])
            self.assertLess(seen["stopped"], seen["last"] + 2**31)
            # The emulator's cycles follow the host's clock, so a busy host can let a whole period slip by.
            self.assertGreaterEqual(seen["callbacks"], 2)
            self.assertLessEqual(seen["callbacks"], seen["periods"] + 1)


if __name__ == "__main__":
    harness.main()
