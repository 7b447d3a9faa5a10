"""Starting the command and the dashboard, for the other scripts."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

COMMAND = (sys.executable, "-m", "breastfusion")


def timed_process(*command: object) -> tuple[float, float]:
    """Its seconds, and its peak memory in gigabytes."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), **quiet) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors.decode())
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


@contextmanager
def serving(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("localhost", 0)) as probe:
        port = probe.getsockname()[1]
    own = {"STREAMLIT_SERVER_HEADLESS": "true", "BREASTFUSION_HOME": str(folder)}
    server = subprocess.Popen(
        [*COMMAND, "--port", str(port)], cwd=folder, env=os.environ | own, stdout=sys.stderr
    )
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("localhost", port)):
                break
            time.sleep(0.02)
        yield f"http://localhost:{port}", psutil.Process(server.pid)
    finally:
        server.kill()
        server.wait()
