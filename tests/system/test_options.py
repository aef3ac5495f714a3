"""What all commands have in common: reading options, and writing their output."""

import json

from harness import STALLMAP, Case, main


class Options(Case):
    def test_a_wrong_option_is_named_with_its_fault(self):
        for arguments, words in [(["stat", "--d", "1"], "--d could be --duration or --dry-run"),
                                 (["stat", "--dry-run=yes"], "--dry-run takes no value"),
                                 (["stat", "--colour=3"], "there is no option --colour "),
                                 (["stat", "--dry-run", "-xy"], "there is no option -x "),
                                 (["stat", "-e"], "-e needs a value"),
                                 (["try", "--format", "pprof", "true"], "--format takes text, json or html,"),
                                 (["./program"], "`stallmap run -- ./program`")]:
            with self.subTest(arguments):
                self.assert_refuses(arguments, words, status=2)

    def test_a_dash_is_the_standard_output(self):
        done = self.stallmap("stat", "-e", "page-faults", "--format", "json", "-o", "-", "true")
        self.assertEqual(json.loads(done.stdout)["events"][0]["name"], "page-faults")
        self.assertFalse((self.folder / "-").exists())

    def test_a_saved_mesh_is_not_overwritten_by_its_picture(self):
        self.stallmap("mesh", "--layout", "--cpu", "GenuineIntel-6-55-4", "--capid6", "0x0fffffff", "--save", "die.json")
        for options in ["--load"], ["--layout", "--layout-file"]:
            self.assert_refuses(["mesh", *options, "die.json", "-o", "./die.json"], "overwrite the input die.json", status=2)
        self.assertIn("28 CHAs", self.stallmap("mesh", "--load", "die.json").stdout)

    def test_a_failed_write_names_its_file(self):
        self.assert_refuses(["stat", "-e", "page-faults", "-o", "/dev/full", "true"], "/dev/full: No space", status=125)
        self.assertIn("No space", self.execute("sh", "-c", f"{STALLMAP} --version >/dev/full", status=1).stderr)


if __name__ == "__main__":
    main()
