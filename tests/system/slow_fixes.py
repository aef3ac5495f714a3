"""The worked fixes of docs/fixes.md: the advice is given, and the fixed program computes the same."""
# Runs alone.

from harness import compiled, main
from profiling import ProfileCase, need_two_cpus


class Fixes(ProfileCase):
    def advice_before_and_after(self, name):
        results = []
        for flags in (), ("-DFIXED",):
            report = self.profile(compiled(f"../examples/fixes/{name}.c", "-O2", "-g", *flags))
            results.append((self.output, {advice["kind"]: advice for advice in report["advice"]}))
        self.assertEqual(results[0][0], results[1][0])
        return results[0][1], results[1][1]

    def test_false_sharing(self):
        need_two_cpus()
        before, after = self.advice_before_and_after("false_sharing")
        self.assertEqual((before["false-sharing"]["object"], after), ("totals", {}))

    def test_field_order(self):
        before, after = self.advice_before_and_after("field_order")
        self.assertIn("would touch 1", before["field-order"]["remedy"])
        self.assertNotIn("field-order", after)

    def test_pointer_chase(self):
        before, _ = self.advice_before_and_after("pointer_chase")
        self.assertRegex(before["pointer-chase"]["object"], "^new_events:")


if __name__ == "__main__":
    main()
