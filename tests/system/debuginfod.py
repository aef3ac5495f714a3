"""A debuginfod server on loopback."""

import functools
import http.server
import re
import threading

from probe import output


def build_id(path):
    return re.search(r"Build ID: (\w+)", output("readelf", "-n", path))[1]


def serve(case, program, before_answer=lambda: None):
    """Strips the program, and serves its debug information until the test ends. Returns the URL."""
    if "libdebuginfod.so" not in output("/sbin/ldconfig", "-p"):
        case.skipTest("libdebuginfod is not installed")
    served = case.folder / "served" / "buildid" / build_id(program)
    served.mkdir(parents=True)
    case.execute("objcopy", "--only-keep-debug", program, served / "debuginfo")
    case.execute("strip", program)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if served.name in self.path:
                before_answer()
            super().do_GET()

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=case.folder / "served"))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    case.addCleanup(server.server_close)
    case.addCleanup(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"
