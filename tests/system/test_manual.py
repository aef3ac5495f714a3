"""The manual's links lead somewhere, and so do the source's references to it."""

import re

from harness import SOURCE, Case, main

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").rglob("*.md"))]
CODE_FOLDERS = "bench", "cmake", "examples", "include", "packaging", "scripts", "src", "tests"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    """(file, anchor) for each relative link."""
    for target in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path if path else page).resolve(), anchor


class Manual(Case):
    def test_links_resolve(self):
        broken = [f"{page.name}: {path}#{anchor}" for page in PAGES for path, anchor in links(page)
                  if not path.exists() or (anchor and anchor not in anchors(path))]
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = {path for path, _ in links(PAGES[0])}
        self.assertEqual([page.name for page in PAGES[1:] if page.resolve() not in listed], [])

    def test_pages_named_in_the_source_exist(self):
        files = [path for folder in CODE_FOLDERS for path in (SOURCE / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"]
        named = {(path.name, name.decode()) for path in files for name in re.findall(rb"\bdocs/[\w/-]+\.md", path.read_bytes())}
        self.assertIn(("counters.h", "docs/counting.md"), named)
        self.assertEqual([pair for pair in sorted(named) if not (SOURCE / pair[1]).exists()], [])


if __name__ == "__main__":
    main()
