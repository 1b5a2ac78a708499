"""Peak memory of a piece of Python, run in a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

# Unlike getrusage, this does not count what the parent held when it started the child.
REPORT = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def peak_megabytes(code):
    if not Path("/proc/self/status").exists():
        pytest.skip("peak memory is read from /proc")
    done = subprocess.run([sys.executable, "-c", code + REPORT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout.split()[-1]) / 1024
