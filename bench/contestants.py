"""Runs Heed and each peer as a process of its own, and measures them the same way."""

import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import workloads

ROOT = Path(__file__).resolve().parent.parent
HEED = ROOT / "build/bin/heed"
PEERS = Path(os.environ.get("HEED_PEERS", ROOT / ".cache/peers"))
DATA = ROOT / os.environ.get("HEED_SHARED", "../shared") / "data/multi30k/tok"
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
    python = PEERS / ("jax" if script.startswith("jax") else "torch") / "bin/python"
    return [str(x) for x in (python, "-W", "ignore", ROOT / "bench/peers" / script, *arguments)]


def run(command: list[str], environment: dict[str, str] | None = None) -> tuple[list[str], float]:
    """Returns the lines of output, and the process's peak memory in MB."""
    # A child's peak starts at its parent's, so the parent must be something small.
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command],
        capture_output=True,
        text=True,
        env=os.environ | (environment or {}),
    )
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout.splitlines(), int(done.stderr.split()[-1]) / 1024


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
        spec = next(
            ROOT.glob(f"models/{case.model}.heed"), ROOT / f"tests/models/specs/{case.model}.heed"
        )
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

    def heed(self, *flags: str, cache: str = "") -> Training:
        fixed = ["--tokens=word", "--hold-out=0", "--max-length=4000", "--json", "--overwrite"]
        command = [
            HEED,
            "train",
            *self.spec_flags(),
            *fixed,
            "--batch",
            self.case.batch,
            "--epochs",
            PASSES + 1,
            "--out",
            self.folder / "run",
            *flags,
        ]
        lines, peak = run([str(x) for x in command], {"HEED_CACHE": cache})
        *epochs, final = map(json.loads, lines)
        # Each epoch's line gives the rate so far, from which its own rate follows.
        spent = [(i + 1) / epoch["target_tokens_per_s"] for i, epoch in enumerate(epochs)]
        rates = [1 / (spent[i + 1] - spent[i]) for i in range(PASSES)]
        return Training("Heed", statistics.median(rates), final["first_step_s"], peak)

    def peer(self, name: str) -> Training:
        """`name` is a framework (PyTorch, torch.compile or JAX) and a precision."""
        (framework, precision), case = name.split(), self.case
        flags: list[object] = [
            case.model,
            self.folder,
            "--precision",
            precision,
            "--passes",
            PASSES,
        ]
        flags += ["--embed", case.embed, "--hidden", case.hidden, "--batch", case.batch]
        if framework != "JAX":
            flags += ["--drop", case.drop, "--forcing", case.forcing]
            flags += ["--compile"] if framework == "torch.compile" else []
        launched = time.time()
        lines, peak = run(peer("jax_train.py" if framework == "JAX" else "torch_train.py", *flags))
        report = json.loads(lines[-1])
        rate = self.workload.tokens / statistics.median(report["seconds"])
        return Training(name, rate, report["first_step_at"] - launched, peak)

    def fastest(self, names: list[str]) -> Training:
        return max(map(self.peer, names), key=lambda result: result.tokens_per_s)


@contextmanager
def arena(case: Case) -> Iterator[Arena]:
    with tempfile.TemporaryDirectory() as folder:
        yield Arena(case, Path(folder))


@dataclass
class Decoding:
    name: str
    lines_per_s: float
    first_line_s: float
    outputs: list[str]


def decode(name: str, command: list[str], lines: list[str]) -> Decoding:
    """Sends one line, then some to warm up, then all of them PASSES times, through a pipe."""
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
        seconds = []
        for _ in range(PASSES):
            begin = time.perf_counter()
            outputs = exchange(lines)
            seconds.append(time.perf_counter() - begin)
    return Decoding(name, len(lines) / statistics.median(seconds), first_line_s, outputs)
