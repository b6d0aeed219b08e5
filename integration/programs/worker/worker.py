"""A worker whose NVTX ranges join the request that called it.

It reads one JSON request a line, and answers with one line. It also runs without
"rangebridge run", and then records nothing.
"""

import contextlib
import ctypes
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator

import nvtx  # type: ignore[import-untyped]

shim = ctypes.CDLL(path) if (path := os.getenv("RANGEBRIDGE_SHIM")) else None


@contextlib.contextmanager
def joined(traceparent: str) -> Iterator[None]:
    """Puts this thread's ranges under the caller's span."""
    if shim:
        shim.rangebridge_enter(traceparent.encode())
    try:
        yield
    finally:
        if shim:
            shim.rangebridge_leave()


def commonest_word(text: str) -> str:
    with nvtx.annotate("commonest word", domain="worker"):
        with nvtx.annotate("split", domain="worker"):
            words = text.lower().split()
        with nvtx.annotate("count", domain="worker", payload=len(words)):
            return Counter(words).most_common(1)[0][0] if words else ""


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        with joined(request.get("traceparent", "")):
            word = commonest_word(request["text"])
        print(json.dumps(word), flush=True)


if __name__ == "__main__":
    main()
