"""Runs a stage's commands side by side under one deadline, and logs each as it ends."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

KEPT_BYTES = 100_000  # Of each end of a job's output.


@dataclass
class Job:
    name: str
    command: list[str | Path]
    environment: dict[str, str] = field(default_factory=dict)
    folder: Path | None = None


@dataclass
class Outcome:
    name: str
    failure: str  # Empty if it passed.
    text: str


def execute(job: Job, output: IO[bytes], deadline: float) -> str:
    """Returns how it failed, if it did."""
    if time.monotonic() >= deadline:
        return "not started in time"
    try:
        process = subprocess.Popen(
            job.command,
            cwd=job.folder,
            env=os.environ | job.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    except OSError as error:
        return str(error)
    try:
        code = process.wait(deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        return "out of time"
    finally:
        # Nothing that it started may keep the card from the next stage.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return f"exit status {code}" if code else ""


def abridged(text: bytes) -> str:
    if len(text) > 2 * KEPT_BYTES:
        text = text[:KEPT_BYTES] + b"\n...\n" + text[-KEPT_BYTES:]
    return text.decode(errors="replace")


def run_jobs(jobs: list[Job], log: Path, limit_s: float) -> list[Outcome]:
    deadline = time.monotonic() + limit_s
    if len(jobs) == 1:  # It can write straight to the log.
        with log.open("wb") as output:
            failure = execute(jobs[0], output, deadline)
        return [Outcome(jobs[0].name, failure, abridged(log.read_bytes()))]

    lock = threading.Lock()
    log.write_text("")

    def run(job: Job) -> Outcome:
        began = time.monotonic()
        with tempfile.TemporaryFile() as output:
            failure = execute(job, output, deadline)
            output.seek(0)
            text = abridged(output.read())
        with lock, log.open("a", encoding="utf-8") as file:
            seconds = time.monotonic() - began
            file.write(f"#### {job.name}: {failure or 'passed'}, {seconds:.0f} s\n{text}\n")
        return Outcome(job.name, failure, text)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(run, jobs))
