"""The worked fixes of examples/fixes: the advice is given, and the fixed program computes the same."""

from harness import alone, compiled, main
from profiling import ProfileCase, need_two_cpus


def given(advice, kind, key):
    return [each[key] for each in advice if each["kind"] == kind]


class Fixes(ProfileCase):
    def advice_before_and_after(self, name):
        results = []
        for flags in (), ("-DFIXED",):
            report = self.profile(compiled(f"../examples/fixes/{name}.c", "-O2", "-g", *flags))
            results.append((self.output, report["advice"]))
        self.assertEqual(results[0][0], results[1][0])
        return results[0][1], results[1][1]

    @alone
    def test_false_sharing(self):
        need_two_cpus()
        before, after = self.advice_before_and_after("false_sharing")
        self.assertEqual((given(before, "false-sharing", "object"), after), (["totals"], []))

    def test_field_order(self):
        before, after = self.advice_before_and_after("field_order")
        self.assertIn("would touch 1", given(before, "field-order", "remedy")[0])
        self.assertEqual(given(after, "field-order", "remedy"), [])

    def test_pointer_chase(self):
        before, after = self.advice_before_and_after("pointer_chase")
        self.assertRegex(given(before, "pointer-chase", "object")[0], "^new_events:")
        self.assertIn("visiting order", given(before, "pointer-chase", "remedy")[0])
        for advice in after:
            if advice["object"].startswith("in_visiting_order:"):
                self.assertIn("in order, 64 bytes apart", advice["evidence"])


if __name__ == "__main__":
    main()
