"""Runs measure(folder) from each bench_NAME.py here, or from those whose NAME is given."""

import importlib
import sys
import tempfile
from pathlib import Path


def main(wanted: list[str]) -> int:
    names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    if unknown := set(wanted) - set(names):
        print(f"No benchmark {', '.join(sorted(unknown))}. There are: {', '.join(names)}", file=sys.stderr)
        return 2
    for name in wanted or names:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="stallmap-bench-") as folder:
            importlib.import_module(f"bench_{name}").measure(Path(folder))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
