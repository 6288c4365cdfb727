"""Times the command line, the C API and an exported library on one run and one file of lines."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

Command = list[str | Path]


def timed(command: Command, text: bytes) -> tuple[float, bytes]:
    """Seconds from launch to exit, and the output."""
    start = time.perf_counter()
    done = subprocess.run(command, input=text, capture_output=True, check=True)
    return time.perf_counter() - start, done.stdout


def contestants(run: Path, build: Path, scratch: Path, beam: int) -> dict[str, Command]:
    cores = len(os.sched_getaffinity(0))
    commands: dict[str, Command] = {
        "command line": [build / "bin/heed", "translate", run, f"--beam={beam}"]
    }
    libraries: dict[str, Command] = {
        "C API": [build / "lib/libheed.so", "heed", run],
        "exported": [scratch / "libmodel.so", "model", "-"],
    }
    for name, library in libraries.items():
        for callers, threads in [(1, cores), (cores, 1), (cores, cores)]:
            settings = [str(callers), f"threads={threads}", f"beam={beam}"]
            commands[f"{name}, {callers} x {threads}"] = [scratch / "driver", *library, *settings]
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a folder that `heed train` wrote")
    parser.add_argument("lines", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    text = given.lines.read_bytes()
    cases = {"One line": (text.splitlines()[0], 1), "Greedy": (text, 1), "Beam 5": (text, 5)}
    seconds: dict[str, dict[str, list[float]]] = {}

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        source = Path(__file__).with_name("driver.c")
        timed(["cc", "-O2", f"-I{ROOT}", source, "-o", scratch / "driver", "-pthread"], b"")
        export: Command = ["export", given.run, "--out", scratch, "--name", "model"]
        print(f"Exporting took {timed([given.build / 'bin/heed', *export], b'')[0]:.1f} s.\n")
        for case, (lines, beam) in cases.items():
            commands = contestants(given.run, given.build, scratch, beam)
            expected = timed(commands["command line"], lines)[1]
            for name, command in list(commands.items()) * given.rounds:
                taken, output = timed(command, lines)
                if output != expected:
                    raise SystemExit(f"{name} differs from the command line")
                seconds.setdefault(name, {}).setdefault(case, []).append(taken)

    print("| Median seconds; callers x threads | " + " | ".join(cases) + " |")
    print("| --- " * (len(cases) + 1) + "|")
    for name, row in seconds.items():
        medians = [f"{statistics.median(times):.3f}" for times in row.values()]
        print(f"| {name} | " + " | ".join(medians) + " |")


if __name__ == "__main__":
    main()
