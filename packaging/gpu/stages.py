"""Tests, checks and times Heed on this machine's GPU. Each stage writes one file of results."""

import argparse
import ctypes
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jobs import Job, Outcome, run_jobs

ROOT = Path(__file__).resolve().parents[2]
HEED, CUDA_TEST = ROOT / "build/bin/heed", ROOT / "build/bin/cuda_test"
SHARED = ROOT / "shared"
CORES = len(os.sched_getaffinity(0))
Options = argparse.Namespace


def prepend(variable: str, *folders: Path) -> None:
    os.environ[variable] = ":".join(filter(None, [*map(str, folders), os.environ.get(variable)]))


def find_cublas() -> None:
    """Where the loader has no cuBLASLt, PyTorch's own copy serves."""
    for version in (13, 12):
        try:
            ctypes.CDLL(f"libcublasLt.so.{version}")
            return
        except OSError:
            pass
    for folder in sys.path:
        for library in Path(folder).glob("nvidia/*/lib/libcublasLt.so.1[23]"):
            prepend("LD_LIBRARY_PATH", library.parent)
            return


def cuda_tests(options: Options, count: int, seeds: int | None, *wrapper: str) -> list[Job]:
    environment = {"GTEST_TOTAL_SHARDS": str(count)} | ({"HEED_SEEDS": str(seeds)} if seeds else {})
    return [
        Job(
            f"cuda_test {index}",
            [*wrapper, CUDA_TEST, f"--gtest_filter={options.filter}"],
            environment | {"GTEST_SHARD_INDEX": str(index)},
        )
        for index in range(count)
    ]


def unit_tests(folder: str, module: str, count: int) -> list[Job]:
    shard = [sys.executable, str(Path(__file__).with_name("shard.py")), module]
    return [
        Job(
            f"{folder}/{module} {index}",
            [*shard, str(index), str(count)],
            {},
            ROOT / "tests" / folder,
        )
        for index in range(count)
    ]


def tests(options: Options) -> list[Job]:
    suites = {
        "python": unit_tests("api/python", options.module, 1)
        + unit_tests("api/python", "test_cuda_torch", 1),
        "cli": unit_tests("cli", options.module, max(CORES * 3 // 8, 1)),
        "cuda_test": cuda_tests(options, max(CORES // 2, 1), options.seeds),
    }
    jobs = [job for name in options.suites for job in suites[name]]
    if options.standin:
        if not (ROOT / "build/standin").is_dir():
            raise SystemExit("this bundle has no stand-in")
        for job in jobs:
            job.environment = job.environment | {"LD_LIBRARY_PATH": str(ROOT / "build/standin")}
    return jobs


def short_runs(options: Options, out: Path) -> dict[str, list[str | Path]]:
    """Golden files; and training, for the optimiser and the graphs."""
    out.mkdir()
    runs: dict[str, list[str | Path]] = {}
    for model in ("bahdanau_gru", "concat_lstm", "luong_dot"):
        golden = SHARED / "golden" / model
        runs[model] = [HEED, "run", ROOT / f"models/{model}.heed", "--grad"]
        runs[model] += ["--weights", golden / "weights.safetensors"]
        runs[model] += ["--input", golden / "input.safetensors"]
        runs[model] += ["--out", out / f"{model}.safetensors"]
    for model in ("bahdanau_gru", "transformer"):
        flags = "--tokens word --vocab-size 200 --max-length 8 --hold-out 0 --batch 16 --epochs 3"
        flags += " --set Embed=64 --set Hidden=128"
        text = (SHARED / f"data/multi30k/tok/val.{side}" for side in ("de", "en"))
        runs[f"training {model}"] = [HEED, "train", model, *flags.split(), "--train", *text]
        runs[f"training {model}"] += ["--out", out / model]
    device = ["--device", "cuda"] if options.device == "cuda" else []
    return {name: [*command, "--precision", "bf16", *device] for name, command in runs.items()}


def sanitizer(options: Options) -> list[Job]:
    program = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    jobs = []
    for tool in options.tools:
        # Some tests ask for too much on purpose, so a call that the driver refuses is no error.
        wrapper = [program, "--tool", tool, "--report-api-errors", "no"]
        wrapper += ["--error-exitcode", "9", "--print-limit", "10"]
        # A shard may hold no test that uses the card.
        wrapper += ["--require-cuda-init", "no"]
        for name, command in short_runs(options, options.scratch / tool).items():
            jobs.append(Job(f"{tool}, {name}", [*wrapper, *command]))
        for job in cuda_tests(options, 3, options.seeds or 3, *wrapper):
            jobs.append(Job(f"{tool}, {job.name}", job.command, job.environment))
    # The short ones go first, so that running out of time costs least.
    return sorted(jobs, key=lambda job: "cuda_test" in job.name)


def benchmark(options: Options, *flags: str) -> list[Job]:
    script = [sys.executable, str(ROOT / "bench/gpu.py")]
    return [Job("gpu.py", [*script, "--device", options.device, *flags])]


def bench(options: Options) -> list[Job]:
    flags = ["--deadline", str(options.deadline)]
    flags += ["--only", options.only] if options.only else []
    flags += ["--compile", options.compile] if options.compile else []
    return benchmark(options, *flags, *options.rows)


def profile(options: Options) -> list[Job]:
    return benchmark(options, "--profile", *options.rows or [":64"])


def cpu(options: Options) -> list[Job]:
    return [Job("scaling.py", [sys.executable, ROOT / "bench/scaling.py"])]


@dataclass
class Stage:
    jobs: Callable[[Options], list[Job]]
    limit_s: int
    highlights: str  # A pattern for the lines that the summary repeats.


STAGES = {
    "tests": Stage(tests, 90, r"\[  FAILED  \] .* ms\)$|(FAIL|ERROR): "),
    "sanitizer": Stage(sanitizer, 90, r"=+ \w+ SUMMARY: [1-9]"),
    "bench": Stage(bench, 300, r"\| (?!---)|- No figure"),
    "profile": Stage(profile, 90, r"## |\s*all kernels|error|- No figure"),
    "cpu": Stage(cpu, 100, r"\| (?!---)|- No figure"),
}


def test_counts(text: str) -> str:
    """Tests skip themselves without a card, which must not look like passing."""

    def total(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, text)))

    ran = total(r"Ran (\d+) test") + total(r"(\d+) tests? from .* ran")
    skipped = total(r"skipped=(\d+)") + total(r"\[  SKIPPED \] (\d+) test")
    return f"; {ran} tests, {skipped} skipped" if ran else ""


def summary(name: str, outcomes: list[Outcome], seconds: float) -> list[str]:
    failures = [f"  {each.name}: {each.failure}" for each in outcomes if each.failure]
    text = "\n".join(each.text for each in outcomes)
    found = [line for line in text.splitlines() if re.match(STAGES[name].highlights, line)]
    ended = f"{len(outcomes) - len(failures)} of {len(outcomes)} jobs passed"
    return [
        f"{name}: {ended} in {seconds:.0f} s{test_counts(text)}",
        *failures,
        *(f"  {line[:130]}" for line in itertools.islice(found, 50)),
    ]


def machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    query = "nvidia-smi --query-gpu=name,driver_version --format=csv,noheader"
    card = subprocess.getoutput(query) if shutil.which("nvidia-smi") else "no driver"
    commit = (ROOT / "commit").read_text().strip()
    return f"Heed {commit}; {CORES} cores of {processor[1] if processor else '?'}; {card}"


def parse() -> Options:
    def listed(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(prog="python3 heed-gpu.pyz", description=__doc__)
    add = parser.add_argument
    add("results", type=Path, help="the folder for the results")
    add("stages", nargs="*", help=f"of {', '.join(STAGES)}; by default all")
    add("--limit", type=float, help="seconds for each stage, in place of its own")
    add(
        "--shell",
        metavar="COMMAND",
        help="first run this in the unpacked bundle, alone if no stage is named",
    )
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu tests the bundle itself")
    add = parser.add_argument_group("tests and sanitizer").add_argument
    add("--standin", action="store_true", help="run the tests on the stand-in for the driver")
    suites = "python,cli,cuda_test" if (ROOT / "build/python").is_dir() else "cli,cuda_test"
    add("--suites", type=listed, default=suites, help="of %(default)s")
    add("--module", default="test_cuda", help="of the first two suites [%(default)s]")
    add("--filter", default="*", help="GoogleTest's, for cuda_test")
    add("--seeds", type=int, help="HEED_SEEDS, for the random programs")
    add(
        "--tools",
        type=listed,
        default="memcheck,racecheck,synccheck,initcheck",
        help="of %(default)s",
    )
    add = parser.add_argument_group("bench and profile").add_argument
    add("--rows", type=listed, default=[], help="as in luong_dot:64,t5,:256,decode")
    add("--only", choices=["heed", "peers"])
    add("--compile", metavar="none,parts,shapes,whole", help="the ways to compile the peers")
    add("--deadline", type=float, default=120, help="seconds to warm up in [%(default)s]")
    options = parser.parse_intermixed_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}")
    if unknown := set(options.suites) - set(listed(suites)):
        parser.error(f"there is no suite {min(unknown)}")
    if not options.stages and not options.shell:
        options.stages = ["tests"] if options.standin else list(STAGES)
    return options


def set_environment() -> None:
    os.environ.update(
        HEED=str(HEED),
        HEED_SHARED=str(SHARED),
        HEED_SOURCE_DIR=str(ROOT),
        HEED_CACHE=str(ROOT / "cache"),
        PYTHONUNBUFFERED="1",
    )
    prepend("PATH", HEED.parent)
    prepend("PYTHONPATH", ROOT / "build/python", ROOT / "tests/cli")
    find_cublas()


def main() -> None:
    options = parse()
    set_environment()
    options.results.mkdir(parents=True, exist_ok=True)
    lines, failed = [machine()], False
    if options.shell:
        failed = subprocess.run(["bash", "-c", options.shell], cwd=ROOT).returncode != 0
    for name in options.stages:
        stage, began = STAGES[name], time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            options.scratch = Path(scratch)
            log = options.results / f"{name}.txt"
            outcomes = run_jobs(stage.jobs(options), log, options.limit or stage.limit_s)
        failed |= any(each.failure for each in outcomes)
        own = summary(name, outcomes, time.monotonic() - began)
        print(own[0], flush=True)
        lines += own
        (options.results / "summary.txt").write_text("\n".join(lines) + "\n", "utf-8")
    print("", *lines, sep="\n")
    sys.exit(failed)


if __name__ == "__main__":
    main()
