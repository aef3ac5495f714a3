"""The source stays in layers: no files or folders use each other in a circle, and each type name means one thing."""

import collections
import re

from harness import BUILD, SOURCE, Case, main, need

SRC = SOURCE / "src"
FILES = sorted(SRC.rglob("*.[ch]"))
PRELOADED = "preload", "remedy"  # linked apart from the rest


def circles(uses):
    """`uses` maps (user, used) to a reason. Gives the edges that lie on a circle."""
    edges = collections.defaultdict(set)
    for user, used in uses:
        edges[user].add(used)

    def reachable(start):
        seen, waiting = set(), [start]
        while waiting:
            new = edges[waiting.pop()] - seen
            seen |= new
            waiting += new
        return seen

    beyond = {node: reachable(node) for node in list(edges)}
    return [f"{user} -> {used} ({why})" for (user, used), why in sorted(uses.items())
            if user != used and user in beyond.get(used, ())]


class Structure(Case):
    def assert_none(self, found):
        if found:
            self.fail("\n" + "\n".join(dict.fromkeys(found)))

    def calls(self):
        """(user, used) for the .c files, with the symbols that one takes from the other."""
        need("nm")
        objects = {path: path.relative_to(folder / "src").with_suffix("")
                   for folder in (BUILD / "CMakeFiles").glob("*.dir") for path in (folder / "src").rglob("*.c.o")}
        objects = {str(path): source for path, source in objects.items() if (SRC / source).exists()}
        self.assertEqual(set(objects.values()), {path.relative_to(SRC) for path in FILES if path.suffix == ".c"})
        defined, wanted = {}, []
        for path, name, kind in re.findall(r"^(.*): (\S+) (\w)", self.execute("nm", "-APg", *objects).stdout, re.M):
            source = objects[path]
            symbol = (source.parts[0] in PRELOADED, name)
            if kind in "Uwv":
                wanted.append((source, symbol))
            else:
                defined[symbol] = source
        library = self.execute("gcc", "-print-file-name=libc.so.6").stdout.strip()
        interposed = set(re.findall(r" (\w+)@", self.execute("nm", "-D", "--defined-only", library).stdout))
        calls = collections.defaultdict(list)
        for source, symbol in wanted:
            if symbol in defined and symbol[1] not in interposed:
                calls[source, defined[symbol]].append(symbol[1])
        return {pair: " ".join(names) for pair, names in calls.items()}

    def includes(self):
        found = {}
        for path in FILES:
            for name in re.findall(r'^#include "(.*)"', path.read_text(), re.M):
                header = next(each for each in (path.parent / name, SRC / name) if each.exists())
                found[path.relative_to(SRC), header.resolve().relative_to(SRC.resolve())] = f"{path.name} includes {name}"
        return found

    def test_a_circle_is_found(self):
        self.assertEqual(circles({("a", "b"): 1, ("b", "c"): 2, ("c", "b"): 3, ("c", "d"): 4}), ["b -> c (2)", "c -> b (3)"])

    def test_no_circles(self):
        calls = self.calls()
        uses = {**self.includes(), **calls}
        # A subfolder may include the header that it implements, so only its calls count against its parent.
        by_folder = {(f"{user.parent}/", f"{used.parent}/"): why for (user, used), why in calls.items()}
        by_layer = {(f"{user.parts[0]}/", f"{used.parts[0]}/"): why for (user, used), why in uses.items()}
        self.assert_none(circles(uses) + circles(by_folder) + circles(by_layer))

    def test_no_two_types_of_one_name(self):
        places = collections.defaultdict(list)
        for path in FILES + sorted((SOURCE / "include").rglob("*.h")):
            text = path.read_text()
            names = re.findall(r"\b(?:struct|union|enum) (\w+) \{", text)
            names += re.findall(r"^typedef (?:VEC\(.*\)|[^;(])*?\(?\*?\b(?!VEC)(\w+)(?:\)?\([^;]*)?;", text, re.M)
            for name in set(names):
                places[name].append(str(path.relative_to(SOURCE)))
        self.assertIn("stallmap_error", places)
        found = [f"{name}: {' '.join(paths)}" for name, paths in sorted(places.items()) if len(paths) > 1]
        self.assert_none(found)


if __name__ == "__main__":
    main()
