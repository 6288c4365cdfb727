"""Peers that all warm up at once, and are then timed one at a time; see peers/torch_cuda.py."""

import json
import os
import select
import subprocess
import time
from pathlib import Path
from typing import Any


class WaitingPeer:
    def __init__(self, command: list[str], log: Path, slow: bool):
        """Those that are `slow` to compile get more of the cores, so that all end together."""
        self.log = log
        with log.open("w") as errors:
            # Unbuffered, so that `select` sees all that has not been read.
            self.process = subprocess.Popen(
                command if slow else ["nice", "-n", "5", *command],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "4" if slow else "1"},
            )

    def report(self, deadline: float) -> dict[str, Any]:
        """Its next line of JSON. A peer that is late or fails is stopped, to free the card."""
        output = self.process.stdout
        assert output
        while select.select([output], [], [], max(deadline - time.monotonic(), 0))[0]:
            line = output.readline()
            if line.startswith(b'{"'):
                return json.loads(line)
            if not line:
                self.stop()
                raise SystemExit(f"it failed:\n{self.log.read_text(errors='replace')}")
        self.stop()
        raise SystemExit("it missed the deadline")

    def take_turn(self, limit_s: float) -> dict[str, Any]:
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        return self.report(time.monotonic() + limit_s)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
