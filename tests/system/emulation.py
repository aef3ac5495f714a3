"""Runs a script in an emulated guest, and builds the product for an arm64 one."""

import base64
import platform
import unittest

import harness

ARM64 = harness.BUILD / "arm64"
PRODUCT = ["stallmap", "libstallmap-preload.so", "libstallmap-remedies.so"]

# `keep NAME` hands its input to the test as the file NAME.
PRELUDE = """
keep() { cat >"kept-$1"; }
trap 'for file in kept-*; do [ ! -f "$file" ] || base64 "$file" | sed "s/^/$file /"; done' EXIT
"""


class Case(harness.Case):
    def setUp(self):
        super().setUp()
        if platform.machine() != "x86_64":
            self.skipTest("guests are made from the programs and cross-compiler of x86-64")

    def emulate(self, options, script, files):
        """Returns what the script printed."""
        harness.need("qemu-system-aarch64" if "arm64" in options else "qemu-system-x86_64", "cpio")
        done = self.execute(harness.SOURCE / "scripts/guest-run", *options,
                            *(word for file in files for word in ("--add", file)), PRELUDE + script,
                            env={"GUEST_SECONDS": "800"}, timeout=900)
        lines = done.stdout.splitlines()
        for line in lines:
            if line.startswith("kept-"):
                name, text = line.removeprefix("kept-").split()
                with open(self.folder / name, "ab") as file:
                    file.write(base64.b64decode(text))
        return [line for line in lines if not line.startswith("kept-")]

    def build_for_arm64(self, *targets):
        """Returns the libraries that the guest needs. Its script must begin with `ln -s /bin /lib`."""
        harness.need("qemu-system-aarch64", "cpio")
        built = self.execute(harness.SOURCE / "scripts/build-arm64", ARM64, *targets, status=None, timeout=900)
        if built.returncode == 77:
            raise unittest.SkipTest(built.stderr.splitlines()[-1])
        self.assertEqual(built.returncode, 0, built.stdout[-3000:] + built.stderr[-3000:])
        return list((ARM64 / "guest").iterdir())
