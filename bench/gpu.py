"""Times Heed on a GPU beside PyTorch's CUDA graphs, in bf16, or profiles it there.

Everything compiles at once, on all cores. Then each contestant has the card to itself.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from contestants import (
    DATA,
    HEED,
    PASSES,
    Arena,
    Case,
    decode,
    decoder_training,
    limited,
    peer,
    run,
    surviving,
)
from tables import head, row, times
from turns import WaitingPeer

TRAINING = {
    f"{model}:{batch}": Case(model, batch=batch)
    if model != "t5"
    else Case(model, 512, 2048, batch, text="t5")
    for model in ("bahdanau_gru", "concat_lstm", "luong_dot", "transformer", "t5")
    for batch in (64, 256)
}
DECODING = {f"decode:{model}": model for model in ("bahdanau_gru", "transformer")}
# The values of torch_cuda.py's --compile. Those not listed for a model take minutes to compile.
COMPILED = {
    "bahdanau_gru": ["parts", "shapes"],
    "concat_lstm": ["parts", "shapes"],
    "luong_dot": ["parts"],
    "transformer": ["parts", "whole"],
    "t5": ["parts"],
}
SLOW = ["transformer", "t5"]  # To compile.
PEER_NAMES = {
    "": "graphs",
    "parts": "graphs, compiled in parts",
    "shapes": "graphs, compiled for each shape",
    "whole": "graphs, compiled whole",
}
TURN_SECONDS = 40  # For a contestant that has compiled already.


def epoch_ends(command: list[str]) -> list[float]:
    """By the clock: a GPU goes on between steps, so the steps' own times would leave some out."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as heed:
        assert heed.stdout
        ends = [time.perf_counter() for _ in heed.stdout]
    if heed.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return ends


@dataclass
class Row:
    name: str
    arena: Arena
    waiting: dict[str, WaitingPeer] = field(default_factory=dict)
    peers: dict[str, float] = field(default_factory=dict)


class Contest:
    def __init__(self, options: argparse.Namespace, folder: Path):
        self.options, self.folder = options, folder
        self.on_gpu = options.device == "cuda"
        self.flags = ["--precision", "bf16", *["--device", "cuda"] * self.on_gpu]
        os.environ.setdefault("HEED_CACHE", str(folder / "cache"))
        self.rows: list[Row] = []
        self.ready: set[str] = set()
        self.began = time.monotonic()

    def note(self, text: str) -> None:
        print(f"- {text} (at {time.monotonic() - self.began:.0f} s)", flush=True)

    def add(self, name: str) -> Row:
        (folder := self.folder / name.replace(":", "-")).mkdir()
        self.rows.append(Row(name, Arena(TRAINING[name], folder)))
        return self.rows[-1]

    def start_peers(self, entry: Row, stack: ExitStack) -> None:
        model = entry.arena.case.model
        for way in self.options.compile or ["", *COMPILED[model]]:
            way = "" if way == "none" else way
            flags = [*entry.arena.peer_flags("bf16"), "--device", self.options.device]
            flags += ["--compile", way] if way else []
            log = entry.arena.folder / f"peer-{way}.log"
            waiting = WaitingPeer(peer("torch_cuda.py", *flags), log, bool(way) and model in SLOW)
            stack.callback(waiting.stop)
            entry.waiting[PEER_NAMES[way]] = waiting

    def warm_heed(self, name: str, command: list[str]) -> None:
        """Fills Heed's cache and the driver's."""
        with surviving(f"{name}, Heed"):
            run(limited(command, self.options.deadline))
            self.ready.add(name)
            self.note(f"{name}, Heed: ready")

    def await_peers(self, deadline: float) -> None:
        for entry in self.rows:
            started, entry.waiting = entry.waiting, {}
            for name, waiting in started.items():
                with surviving(f"{entry.name}, {name}"):
                    waiting.report(deadline)
                    entry.waiting[name] = waiting

    def time_peers(self) -> None:
        for entry in self.rows:
            for name, waiting in entry.waiting.items():
                with surviving(f"{entry.name}, {name}"):
                    report = waiting.take_turn(TURN_SECONDS)
                    rate = entry.arena.workload.tokens / statistics.median(report["seconds"])
                    entry.peers[name] = rate
                    self.note(f"{entry.name}, {name}: {rate:,.0f}, loss {report['loss']:.2f}")

    def warm_up_and_time_peers(self, names: list[str]) -> None:
        deadline = time.monotonic() + self.options.deadline
        with ExitStack() as stack:
            with ThreadPoolExecutor(len(names)) as pool:
                for name in names:
                    if name in DECODING:
                        recipe = ["--epochs", 2, "--batch", 128, "--warmup", 100, *self.flags]
                        command = decoder_training(DECODING[name], self.folder / name, *recipe)
                    else:
                        command = self.add(name).arena.heed_command(1, *self.flags)
                    if name in TRAINING and self.options.only != "heed":
                        self.start_peers(self.rows[-1], stack)
                    if self.options.only != "peers":
                        pool.submit(self.warm_heed, name, command)
                self.await_peers(deadline)
            self.note("the warm-up is over")
            self.time_peers()

    def heed_rate(self, entry: Row) -> float | None:
        # The first pass, which records graphs and is not timed, must be two epochs or more.
        repeats = 1 if not self.on_gpu else 3 if entry.arena.case.model == "t5" else 12
        if entry.name in self.ready:
            with surviving(f"{entry.name}, Heed"):
                command = entry.arena.heed_command((PASSES + 1) * repeats, *self.flags)
                ends = epoch_ends(limited(command, TURN_SECONDS))[repeats - 1 :: repeats]
                seconds = statistics.median(b - a for a, b in pairwise(ends[: PASSES + 1]))
                return repeats * entry.arena.workload.tokens / seconds
        return None

    def training(self) -> None:
        head("Model", "Batch", "Heed, tokens/s", "Fastest peer", "Its rate", "Ratio")
        for entry in self.rows:
            ours = self.heed_rate(entry)
            name, theirs = max(entry.peers.items(), key=lambda pair: pair[1], default=("", 0))
            ratio = times(ours / theirs) if ours and theirs else ""
            row(*entry.name.split(":"), ours or "", name, theirs or "", ratio)

    def profile(self) -> None:
        for entry in self.rows:
            print(f"\n## {entry.name}, 4 epochs of {entry.arena.case.batches} steps\n", flush=True)
            if entry.name in self.ready:
                command = entry.arena.heed_command(4, *self.flags, "--profile")
                subprocess.run(limited(command, TURN_SECONDS), stdout=subprocess.DEVNULL)

    def decoding(self, names: list[str]) -> None:
        lines = (DATA / "test2016.de").read_text("utf-8").splitlines()
        head("Model", "Beam, batch", "GPU, lines/s", "CPU, lines/s", "Ratio", "Same lines")
        for name in names:
            for beam in ("1", "5"):
                search = ["--beam", beam, "--batch", "64", "--max-length", "50"]
                command = limited(
                    [str(HEED), "translate", str(self.folder / name), *search], TURN_SECONDS
                )
                with surviving(f"{name}, beam {beam}"):
                    gpu = decode("GPU", [*command, *self.flags], lines, rehearsals=2)
                    cpu = decode("CPU", command, lines)
                    same = statistics.fmean(map(str.__eq__, gpu.outputs, cpu.outputs))
                    rates = gpu.lines_per_s, cpu.lines_per_s
                    ratio = times(rates[0] / rates[1])
                    row(DECODING[name], f"{beam}, 64", *rates, ratio, f"{same:.1%}")


def parse() -> tuple[argparse.Namespace, list[str]]:
    """Returns the options, and the names of the chosen rows."""
    known = [*TRAINING, *DECODING]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", help=f"of {', '.join(known)}, or a part, as t5 or :64; by default all"
    )
    parser.add_argument("--only", choices=["heed", "peers"])
    parser.add_argument("--profile", action="store_true", help="profile Heed's kernels instead")
    parser.add_argument(
        "--compile",
        type=lambda text: text.split(","),
        metavar="none,parts,shapes,whole",
        help="the ways to compile the peers, in place of each model's usual ones",
    )
    parser.add_argument("--deadline", type=float, default=120, help="seconds to warm up in")
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu tests this script"
    )
    options = parser.parse_args()

    def matches(wanted: str) -> list[str]:
        found = [n for n in known if n == wanted or n.startswith(f"{wanted}:")]
        found += [n for n in known if wanted.startswith(":") and n.endswith(wanted)]
        return found or parser.error(f"there is no row {wanted}")

    chosen = {name for wanted in options.rows for name in matches(wanted)} or set(known)
    if options.profile or options.only == "peers":
        chosen -= set(DECODING)
    if not chosen:
        parser.error("that needs a row of training")
    options.only = "heed" if options.profile else options.only
    return options, [name for name in known if name in chosen]


def scratch() -> Path | None:
    """Memory, if there is room: each run of T5 ends by writing a gigabyte."""
    memory = Path("/dev/shm")
    return memory if memory.is_dir() and shutil.disk_usage(memory).free > 16e9 else None


def main() -> None:
    options, names = parse()
    with tempfile.TemporaryDirectory(dir=scratch()) as folder:
        contest = Contest(options, Path(folder))
        contest.warm_up_and_time_peers(names)
        if options.profile:
            contest.profile()
        elif contest.rows:
            print()
            contest.training()
        if decoders := [name for name in names if name in DECODING and name in contest.ready]:
            print()
            contest.decoding(decoders)


if __name__ == "__main__":
    main()
