"""The counting library on the live kernel, and its examples."""

import re

import harness


class Exact(harness.Case):
    def scenario(self, name):
        """Each line has the page faults, the writes, the writes on a plain counter, and the callbacks."""
        return self.execute(harness.BUILD / "test/count-exact", name).stdout.splitlines()

    def test_start_stop_and_reset(self):
        self.assertEqual(self.scenario("counts"), ["123 123 123 calls 0 0 strays 0", "7 7 7 calls 0 0 strays 0"])

    def test_a_reset_forgets_threads_that_have_ended(self):
        self.assertEqual([line.split()[1] for line in self.scenario("inherit")], ["40", "40"])

    def test_ten_callbacks_in_each_of_eight_threads(self):
        self.assertEqual(self.scenario("overflow"), ["250 250 250 calls 10 10 strays 0"] * 8)

    def test_a_pause_holds_only_the_callbacks(self):
        self.assertEqual(self.scenario("pause"), ["50 50 250 calls 2 2 strays 0", "125 125 325 calls 5 5 strays 0"])

    def test_a_forked_child_leaves_its_parent_counting(self):
        self.assertRegex(self.scenario("fork")[0], r"^\d+ 250 250 calls \d+ 10 ")


class Examples(harness.Case):
    def example(self, name, *arguments):
        return self.execute(harness.BUILD / "examples" / name, *arguments).stdout

    def test_count(self):
        self.assertAlmostEqual(int(self.example("count").split()[0]), 256, delta=8)

    def test_the_manual_shows_the_example_as_it_is(self):
        source = (harness.SOURCE / "examples/count.c").read_text()
        self.assertIn(source, (harness.SOURCE / "docs/counting.md").read_text())

    def test_regions(self):
        filled = re.search(r"^  fill +all +2 +\S+ +(\d+)", self.example("regions"), re.MULTILINE)
        self.assertAlmostEqual(int(filled[1]), 512, delta=16)

    def test_overflow(self):
        output = self.example("overflow")
        calls = [len(re.findall(rf"^counter {index} .* at 0x", output, re.MULTILINE)) for index in (0, 1)]
        if "Using page faults and a watchpoint instead" in output:
            self.assertEqual(calls, [10, 10])
        else:
            self.assertGreaterEqual(min(calls), 5)


if __name__ == "__main__":
    harness.main()
