"""Starts the `heed` program. It lies outside the package, which is slow to import."""

import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "heed", "bin", "heed")
    os.execv(program, ["heed", *sys.argv[1:]])
