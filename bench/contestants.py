"""Runs Heed and each peer as a process of its own, and measures them the same way."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import workloads

ROOT = Path(__file__).resolve().parent.parent
HEED = Path(os.environ.get("HEED", ROOT / "build/bin/heed"))
PEERS = Path(os.environ.get("HEED_PEERS", ROOT / ".cache/peers"))
DATA = ROOT / os.environ.get("HEED_SHARED", "../shared") / "data/multi30k/tok"
SPECS = ["models", "tests/models/specs", "bench"]
TIME = Path("/usr/bin/time")
PASSES = 3


@dataclass(frozen=True)
class Case:
    model: str
    embed: int = 256
    hidden: int = 512
    batch: int = 64
    batches: int = 8
    drop: float = 0
    forcing: float = 1
    text: str = "words"  # One of workloads.multi30k's, or "random".
    vocabulary: int = 8000  # Of random text.
    source_length: int = 13  # The same.


@dataclass
class Training:
    name: str
    tokens_per_s: float
    first_step_s: float
    peak_mb: float


def peer(script: str, *arguments: object) -> list[str]:
    """Where `peers/setup` has not run, this Python's own packages are the peers."""
    installed = PEERS / ("jax" if script.startswith("jax") else "torch") / "bin/python"
    python = installed if installed.exists() else sys.executable
    return [str(x) for x in (python, "-W", "ignore", ROOT / "bench/peers" / script, *arguments)]


def limited(command: list[str], seconds: float | None) -> list[str]:
    limit = ["timeout", "--foreground", "--verbose", "--signal=KILL", str(seconds)]
    return [*limit, *command] if seconds else command


def run(
    command: list[str], environment: dict[str, str] | None = None, stdin: str = ""
) -> tuple[list[str], float]:
    """Returns the lines of output, and the process's peak memory in MB, if GNU time is there."""
    # A child's peak starts at its parent's, so the parent must be something small.
    done = subprocess.run(
        [TIME, "-f", "%M", *command] if TIME.exists() else command,
        input=stdin,
        capture_output=True,
        text=True,
        env=os.environ | (environment or {}),
    )
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout.splitlines(), int(done.stderr.split()[-1]) / 1024 if TIME.exists() else 0


@contextmanager
def surviving(label: str) -> Iterator[None]:
    """A contestant's failure costs only its own figure."""
    try:
        yield
    except (SystemExit, Exception) as failure:
        print(f"- No figure for {label}: {str(failure)[-3000:]}", flush=True)


class Arena:
    """One case's text. Each contestant makes a pass to warm up, then PASSES timed ones."""

    def __init__(self, case: Case, folder: Path):
        self.case, self.folder = case, folder
        if case.text == "random":
            self.workload = workloads.synthetic(
                case.vocabulary, case.source_length, case.batch * case.batches
            )
        else:
            self.workload = workloads.multi30k(DATA, case.text, case.batch, case.batches)
        self.workload.write(folder)

    def spec_flags(self) -> list[object]:
        case, src, tgt = self.case, self.folder / "src", self.folder / "tgt"
        spec = next(path for folder in SPECS for path in ROOT.glob(f"{folder}/{case.model}.heed"))
        text = spec.read_text("utf-8")
        settings = {
            "Embed": case.embed,
            "Hidden": case.hidden,
            "drop": case.drop,
            "teacher_forcing": case.forcing,
        }
        if case.drop == 0:  # The grid's transformer is untied and unsmoothed.
            settings |= {"tied": 0, "label_smoothing": 0}
        flags: list[object] = [spec]
        for name, value in settings.items():
            flags += ["--set", f"{name}={value}"] if f" {name} = " in text else []
        files = [src, tgt] if "[S] of" in text else [tgt]
        names = next(line[6:] for line in text.splitlines() if line.startswith("vocab ")).split(
            ", "
        )
        for name, file in zip(names, files, strict=False):
            flags += ["--vocab", f"{name}={file}.vocab"]
        return [*flags, "--train", *(f"{file}.txt" for file in files)]

    def heed_command(self, epochs: int, *flags: object) -> list[str]:
        fixed = ["--tokens=word", "--hold-out=0", "--max-length=4000", "--json", "--overwrite"]
        sized = ["--batch", self.case.batch, "--epochs", epochs, "--out", self.folder / "run"]
        return [str(x) for x in (HEED, "train", *self.spec_flags(), *fixed, *sized, *flags)]

    def heed(
        self, *flags: str, cache: str = "", repeats: int = 1, limit_s: float | None = None
    ) -> Training:
        """Where an epoch is too short to time, `repeats` of them make a pass."""
        command = self.heed_command((PASSES + 1) * repeats, *flags)
        lines, peak = run(limited(command, limit_s), {"HEED_CACHE": cache})
        seconds = [0.0] * (PASSES + 1)
        for line in (self.folder / "run/history.jsonl").read_text("utf-8").splitlines():
            if "seconds" in (step := json.loads(line)):
                seconds[(step["epoch"] - 1) // repeats] += step["seconds"]
        rate = repeats * self.workload.tokens / statistics.median(seconds[1:])
        return Training("Heed", rate, json.loads(lines[-1])["first_step_s"], peak)

    def peer_flags(self, precision: str) -> list[object]:
        case = self.case
        sized = ["--embed", case.embed, "--hidden", case.hidden, "--batch", case.batch]
        return [case.model, self.folder, "--precision", precision, "--passes", PASSES, *sized]

    def peer(self, name: str, limit_s: float | None = None) -> Training:
        """`name` is a framework (PyTorch, torch.compile or JAX) and a precision."""
        (framework, precision), case = name.split(), self.case
        flags = self.peer_flags(precision)
        if framework != "JAX":
            flags += ["--drop", case.drop, "--forcing", case.forcing]
            flags += ["--compile"] if framework == "torch.compile" else []
        command = peer("jax_train.py" if framework == "JAX" else "torch_train.py", *flags)
        launched = time.time()
        lines, peak = run(limited(command, limit_s))
        report = json.loads(lines[-1])
        rate = self.workload.tokens / statistics.median(report["seconds"])
        return Training(name, rate, report["first_step_at"] - launched, peak)

    def fastest(self, names: list[str]) -> Training:
        return max(map(self.peer, names), key=lambda result: result.tokens_per_s)


@contextmanager
def arena(case: Case) -> Iterator[Arena]:
    with tempfile.TemporaryDirectory() as folder:
        yield Arena(case, Path(folder))


def decoder_training(model: str, folder: Path, *flags: object) -> list[str]:
    """The command that trains on all of the text. Search must meet real outputs."""
    text = [DATA / f"{part}.{side}" for part in ("train", "val") for side in ("de", "en")]
    command = [HEED, "train", ROOT / f"models/{model}.heed", "--tokens", "word", "--out", folder]
    return [str(x) for x in (*command, "--train", *text[:2], "--valid", *text[2:], *flags)]


@dataclass
class Decoding:
    name: str
    lines_per_s: float
    first_line_s: float
    outputs: list[str]


def decode(name: str, command: list[str], lines: list[str], rehearsals: int = 0) -> Decoding:
    """Sends one line, then some to warm up, then all of them PASSES times, through a pipe.

    `rehearsals` are further passes, which come first and are not timed.
    """
    launched = time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def send(group: list[str]) -> None:
            print(*group, "", sep="\n", file=process.stdin, flush=True)

        def exchange(group: list[str]) -> list[str]:
            assert process.stdout
            threading.Thread(target=send, args=(group,)).start()
            answers = [process.stdout.readline() for _ in range(len(group) + 1)]
            if not answers[-1]:
                raise SystemExit(f"{' '.join(command)} failed")
            return [answer.strip() for answer in answers[:-1]]

        exchange(lines[:1])
        first_line_s = time.perf_counter() - launched
        exchange(lines[: len(lines) // 4])
        for _ in range(rehearsals):
            exchange(lines)
        seconds = []
        for _ in range(PASSES):
            begin = time.perf_counter()
            outputs = exchange(lines)
            seconds.append(time.perf_counter() - begin)
    return Decoding(name, len(lines) / statistics.median(seconds), first_line_s, outputs)
