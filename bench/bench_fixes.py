"""What the worked fixes of examples/fixes gain."""

from pathlib import Path

from measure import SOURCE, compare, run


def measure(folder: Path) -> None:
    for source in sorted((SOURCE / "examples/fixes").glob("*.c")):
        run(["cc", "-O2", "-g", "-pthread", source, "-o", "before"], folder)
        run(["cc", "-O2", "-g", "-pthread", "-DFIXED", source, "-o", "after"], folder)
        compare(f"{source.stem}: before / after", lambda: run(["./before"], folder).seconds,
                lambda: run(["./after"], folder).seconds, 7, "")
