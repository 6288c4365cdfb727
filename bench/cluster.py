"""Times two ranks beside one process, on Multi30k: `python3 bench/cluster.py [BATCH...]`."""

import json
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from contestants import HEED, PASSES, Arena, Case

MPIRUN = "mpirun -n 2 --allow-run-as-root --mca oob_tcp_if_include lo"
TCP = f"{MPIRUN} --mca btl self,tcp --mca btl_tcp_if_include lo"
SHARED_MEMORY = f"{MPIRUN} --mca btl ^tcp,openib,ofi,uct"
# The loopback of a network namespace of the job's own. Its rate is for both directions together.
SLOWED = (
    "unshare --map-root-user --net sh -c 'ip link set lo up && "
    f'tc qdisc add dev lo root tbf rate 10gbit burst 1mb latency 50ms && exec "$@"\' sh {TCP}'
)
NO_OVERLAP = " -x HEED_NO_OVERLAP=1"
# The launcher, and the threads of each process.
LAYOUTS = {
    "1 process, 1 thread": ("", 1),
    "1 process, 2 threads": ("", 2),
    "2 ranks, shared memory": (SHARED_MEMORY, 1),
    "2 ranks, shared memory, no overlap": (SHARED_MEMORY + NO_OVERLAP, 1),
    "2 ranks, TCP": (TCP, 1),
    "2 ranks, TCP, no overlap": (TCP + NO_OVERLAP, 1),
    "2 ranks, TCP at 5 Gbit/s each way": (SLOWED, 1),
    "2 ranks, TCP at 5 Gbit/s each way, no overlap": (SLOWED + NO_OVERLAP, 1),
}


def measure(arena: Arena, launcher: str, threads: int) -> tuple[float, str]:
    """Target tokens a second in the median pass after the first, and the share spent waiting."""
    out = arena.folder / "run"
    flags = f"--tokens word --hold-out 0 --overwrite --epochs {PASSES + 1} --threads {threads}"
    command = [*shlex.split(launcher), HEED, "train", *arena.spec_flags(), *flags.split()]
    command += ["--batch", arena.case.batch, "--out", out]
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    steps = [json.loads(line) for line in (out / "history.jsonl").read_text().splitlines()[1:]]
    seconds = statistics.median(
        sum(step["seconds"] for step in steps if step["epoch"] == epoch)
        for epoch in range(2, PASSES + 2)
    )
    waiting = re.search(r"spent (\S+) of its steps waiting", done.stderr)
    return arena.workload.tokens / seconds, waiting[1] if waiting else ""


def main() -> None:
    print("| Batch | Layout | Target tokens a second | Speed-up | Waiting |")
    print("| --- | --- | --- | --- | --- |")
    for batch in map(int, sys.argv[1:] or ["64", "256"]):
        with tempfile.TemporaryDirectory() as folder:
            case = Case("bahdanau_gru", batch=batch, batches=max(512 // batch, 4), drop=0.3)
            arena, first = Arena(case, Path(folder)), 0.0
            for name, layout in LAYOUTS.items():
                rate, waiting = measure(arena, *layout)
                first = first or rate
                row = [batch, name, f"{rate:,.0f}", f"{rate / first:.2f}x", waiting]
                print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
