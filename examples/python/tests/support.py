"""What the tests share: the digits, a server that stalls, and a deadline."""

import faulthandler
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1]
# Only turns a hang into a failure.
DEADLINE = 300

os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"


def checksums(batches):
    return [f"{zlib.crc32(x.tobytes() + y.tobytes()):08x}" for x, y in batches]


class DigitsTest(unittest.TestCase):
    def setUp(self):
        # This watchdog needs no GIL.
        faulthandler.dump_traceback_later(DEADLINE, exit=True)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        subprocess.run([sys.executable, EXAMPLE / "write_digits.py", self.folder], check=True)
        self.train = self.folder / "train-*"
        self.shard = min(self.folder.glob("train-*"))

    def serve(self, on_request):
        """The URL of one shard. Python threads serve it, each once `on_request` has returned."""
        body = self.shard.read_bytes()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                on_request()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}/{self.shard.name}"
