"""Every fuzz target survives its seeds, and cut and damaged copies of them."""

import sys

import harness


class Replay(harness.Case):
    def test_every_target(self):
        fuzz = harness.SOURCE / "tests" / "fuzz"
        for source in sorted(fuzz.glob("fuzz_*.c")):
            with self.subTest(source.stem):
                seeds = self.folder / source.stem
                self.execute(sys.executable, "-B", fuzz / "corpus.py", source.stem.removeprefix("fuzz_"), seeds)
                self.assertTrue(list(seeds.iterdir()), "the target has no seeds")
                self.execute(harness.BUILD / "test" / source.stem, *sorted(seeds.iterdir()))


if __name__ == "__main__":
    harness.main()
