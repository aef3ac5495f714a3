"""The installed product, used as people would, away from the checkout."""

import os
import shlex
import shutil

from harness import BUILD, SOURCE, Case, compiled, main, need

CONSUMER = """cmake_minimum_required(VERSION 3.18)
project(consumer C)
%s
add_executable(profile profile.c)
target_link_libraries(profile stallmap::stallmap)
add_executable(count count.c)
target_link_libraries(count stallmap::stallmap-count-static)
"""


class Installed(Case):
    def install(self):
        self.execute("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        return (self.folder / "first").rename(self.folder / "moved")

    def assert_names_heap_data(self, *profiler, **options):
        done = self.execute(*profiler, compiled("workloads/fields.c"), env={"SCALE": "5", **options})
        self.assertRegex(done.stdout + done.stderr, r"\d+%.* load_orders:\d+")

    def build_consumer(self, how, *flags):
        project = self.folder / "consumer"
        project.mkdir()
        (project / "CMakeLists.txt").write_text(CONSUMER % how)
        for name in "profile.c", "count.c":
            shutil.copy(SOURCE / "examples" / name, project)
        self.execute("cmake", "-S", project, "-B", project / "build", *flags)
        self.execute("nice", "cmake", "--build", project / "build", f"-j{os.cpu_count()}", timeout=550)
        self.assert_names_heap_data(project / "build/profile")
        return project / "build"

    def test_the_command_and_the_cmake_package(self):
        prefix = self.install()
        self.assert_names_heap_data(prefix / "bin/stallmap", "run")
        self.build_consumer("find_package(stallmap 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")

    def test_pkg_config_shared_and_static(self):
        prefix = self.install()
        library = next(prefix.glob("lib*/**/libstallmap.a"))
        paths = {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig"), "LD_LIBRARY_PATH": str(library.parent)}

        def build(source, package, *more):
            flags = shlex.split(self.execute("pkg-config", "--cflags", "--libs", *more, package, env=paths).stdout)
            flags = [str(library) if more and flag == "-lstallmap" else flag for flag in flags]
            self.execute("cc", SOURCE / "examples" / source, *flags, "-o", prefix / "bin/example")
            return self.execute("ldd", prefix / "bin/example", env=paths).stdout

        self.assertIn("libstallmap.so.0", build("profile.c", "stallmap"))
        self.assert_names_heap_data(prefix / "bin/example", **paths)
        self.assertNotIn("libstallmap", build("profile.c", "stallmap", "--static"))
        self.assert_names_heap_data(prefix / "bin/example")
        self.assertNotRegex(build("count.c", "stallmap-count"), "libdw|Zydis")
        names = self.execute("nm", "-g", "--defined-only", "--format=just-symbols", library).stdout.split()
        self.assertEqual([name for name in names if not name.startswith("stallmap")], [])

    def test_each_header_stands_alone_in_c_and_cplusplus(self):
        for header in (SOURCE / "include/stallmap").iterdir():
            for compiler in ("gcc", "-xc", "-std=c99"), ("g++", "-xc++", "-std=c++11"):
                self.execute(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only",
                             f"-I{SOURCE}/include", "-", input=f"#include <stallmap/{header.name}>\n")

    def test_manual_pages(self):
        need("man")
        prefix = self.install()
        for page in prefix.glob("share/man/man*/*"):
            self.assertEqual(self.execute("man", "--warnings", "-l", page).stderr, "", page)
        self.assertRegex(self.execute("man", "-l", prefix / "share/man/man1/stallmap-run.1").stdout,
                         r"--method METHOD\s+auto")

    def test_bash_completion(self):
        def complete(*words):
            script = f"""source {SOURCE}/packaging/stallmap.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                         _stallmap "$1"; echo "${{COMPREPLY[@]}}" """
            return self.execute("bash", "-c", script, "-", BUILD / "stallmap", *words).stdout.split()
        self.assertEqual(complete("re"), ["record", "report"])
        self.assertEqual(complete("run", "--met"), ["--method"])
        self.assertEqual(complete("report", "--by", "s"), ["sharing", "sample", "stack"])
        self.assertEqual(complete("report", "--format", "f"), ["folded"])
        self.assertEqual(complete("try", "--only", "h"), ["huge-pages"])

    def test_zsh_completion(self):
        need("zsh")
        script = f"""compadd() {{ echo "$@"; }}; words=({BUILD}/stallmap run --method ''); CURRENT=4
                     complete() {{ source {SOURCE}/packaging/_stallmap; }}; complete"""
        self.assertEqual(self.execute("zsh", "-fc", script).stdout.split()[1:4], ["auto", "ibs", "pebs"])

    def test_the_debian_package(self):
        need("dpkg-shlibdeps")
        self.execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        package = next(self.folder.glob("stallmap_*.deb"))
        self.assertIn("libdw1", self.execute("dpkg-deb", "-f", package, "Depends").stdout)
        self.execute("dpkg-deb", "-x", package, "root")
        self.assert_names_heap_data(self.folder / "root/usr/bin/stallmap", "run")

    def test_fetch_content_from_a_clone_that_is_then_deleted(self):
        need("git")
        if not (SOURCE / ".git").exists():
            self.skipTest("the source is not a git checkout")
        commit = self.execute("git", "-C", SOURCE, "rev-parse", "HEAD").stdout.strip()
        build = self.build_consumer(f"""include(FetchContent)
            FetchContent_Declare(stallmap GIT_REPOSITORY file://{SOURCE} GIT_TAG {commit})
            FetchContent_MakeAvailable(stallmap)""")
        self.execute("cmake", "--install", build, "--prefix", self.folder / "prefix")
        shutil.rmtree(self.folder / "consumer")
        self.assert_names_heap_data(self.folder / "prefix/bin/stallmap", "run")


if __name__ == "__main__":
    main()
