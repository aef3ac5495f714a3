"""Runs the command on machines that we do not have, through the stand-in kernel of tests/standin/sampling."""

import json

import harness


class Case(harness.Case):
    """A setup is "MACHINE KERNEL PARANOID", such as "zen4 6.14 2"."""

    def sysroot(self, setup):
        return self.folder / setup.replace(" ", "_")

    def standin(self, setup, *arguments, env=None, **options):
        env = {"STANDIN": setup, "STANDIN_ROOT": str(self.sysroot(setup)), **(env or {})}
        return self.execute(harness.BUILD / "test" / "stallmap-standin", *arguments, env=env, **options)

    def standin_json(self, setup, *arguments, **options):
        return json.loads(self.standin(setup, *arguments, "--format", "json", **options).stdout)

    def saved(self, setup):
        """The machine as a sysroot for the real command."""
        self.standin(setup, "--version")
        return self.sysroot(setup)


def subject():
    """The program whose operations the stand-in samples; its source gives the right answer."""
    return harness.compiled("standin/sampling/subject.c")
