"""Real cycle counts, overflow interrupts and user-space reads, on the PMU of an emulated arm64 machine."""

import json
import platform
import unittest

import harness

ARM64 = harness.BUILD / "arm64"


class Guest(harness.Case):
    def test_cycles_callbacks_and_reads_without_system_calls(self):
        if platform.machine() != "x86_64":
            self.skipTest("the guest is cross-built on x86-64")
        harness.need("qemu-system-aarch64", "cpio")
        built = self.execute(harness.SOURCE / "scripts/build-arm64", ARM64, "count-hardware", status=None, timeout=550)
        if built.returncode == 77:
            raise unittest.SkipTest(built.stderr.splitlines()[-1])
        self.assertEqual(built.returncode, 0, built.stdout[-3000:] + built.stderr[-3000:])
        files = [ARM64 / "test/count-hardware", *(ARM64 / "guest").iterdir()]
        script = "ln -s /bin /lib; count-hardware; echo 1 >/proc/sys/kernel/perf_user_access; count-hardware"
        done = self.execute(harness.SOURCE / "scripts/guest-run", "--arch", "arm64", "--nodes", 1,
                            *(word for file in files for word in ("--add", file)), script)
        by_kernel, by_register = map(json.loads, done.stdout.splitlines())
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
