"""An HTTP worker whose NVTX ranges join the request that called it.

It prints its address, and stops when its input is closed. It also runs without
"rangebridge run", and then records nothing.
"""

import contextlib
import ctypes
import os
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import nvtx  # type: ignore[import-untyped]

shim = ctypes.CDLL(path) if (path := os.getenv("RANGEBRIDGE_SHIM")) else None


@contextlib.contextmanager
def joined(traceparent: str, tracestate: str) -> Iterator[None]:
    """Puts this thread's ranges under the caller's span."""
    if shim:
        shim.rangebridge_enter_with_state(traceparent.encode(), tracestate.encode())
    try:
        yield
    finally:
        if shim:
            shim.rangebridge_leave()


def embed(text: str, stall_ms: int) -> int:
    with nvtx.annotate("embed"):
        with nvtx.annotate("tokenize"):
            tokens = text.split()
            if stall_ms:
                time.sleep(stall_ms / 1000)
        with nvtx.annotate("encode"):
            return sum(map(hash, tokens))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # so that an answer is one packet

    def do_GET(self) -> None:
        stall_ms = int(parse_qs(urlsplit(self.path).query).get("python", ["0"])[0])
        headers = self.headers
        with joined(headers.get("traceparent", ""), headers.get("tracestate", "")):
            answer = str(embed("the cat sat on the mat", stall_ms)).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"127.0.0.1:{server.server_address[1]}", flush=True)
        sys.stdin.read()
        server.shutdown()


if __name__ == "__main__":
    main()
