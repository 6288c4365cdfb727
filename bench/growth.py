"""How the time to start and the memory in use grow with the size of a model."""

import json
import statistics
import tempfile
from pathlib import Path

from contestants import DATA, HEED, PASSES, ROOT, run
from tables import head, row

TRANSFORMER = ROOT / "models/transformer.heed"
MEGABYTE = 2**20


def heed(*arguments: object, stdin: str = "") -> tuple[list[str], float]:
    """With no cache of compiled code."""
    return run([str(x) for x in (HEED, *arguments)], {"HEED_CACHE": ""}, stdin)


def first_lines(count: int, folder: Path) -> list[Path]:
    files = [folder / f"{count}.{side}" for side in ("de", "en")]
    for file in files:
        lines = (DATA / f"train{file.suffix}").read_text("utf-8").splitlines(True)
        file.write_text("".join(lines[:count]), "utf-8")
    return files


def one_step(spec: Path, folder: Path, *flags: object) -> tuple[float, float]:
    """Trains `folder/run`. Returns the seconds from launch to the step's start, and to its end."""
    out = folder / "run"
    fixed = ["--tokens=word", "--hold-out=0", "--steps=1", "--json", "--overwrite"]
    lines, _ = heed(
        "train", spec, "--train", *first_lines(500, folder), "--out", out, *fixed, *flags
    )
    ended = json.loads(lines[-1])["first_step_s"]
    history = map(json.loads, (out / "history.jsonl").read_text("utf-8").splitlines())
    return ended - sum(line.get("seconds", 0) for line in history), ended


def depths(folder: Path) -> None:
    head("Depth", "Kernels", "Distinct", "To the first step, s", "To its end, s")
    for depth in (3, 30, 120):
        setting = f"--set=Depth={depth}"
        kernels = sum(
            line.lstrip().startswith("schedule ")
            for line in heed("ir", TRANSFORMER, setting, "--emit=loops")[0]
        )
        distinct = sum(
            line.startswith("define ") and "@tile" not in line
            for line in heed("ir", TRANSFORMER, setting, "--emit=llvm")[0]
        )
        runs = [one_step(TRANSFORMER, folder, setting, "--batch=8") for _ in range(PASSES)]
        row(
            depth,
            float(kernels),
            distinct,
            *(f"{statistics.median(x):.2f}" for x in zip(*runs, strict=True)),
        )


def memory(folder: Path) -> None:
    precisions = ["f32", "bf16", "int8"]
    head("Model", "Weights in f32, MB", *(f"Peak in {precision}, MB" for precision in precisions))
    sources = first_lines(16, folder)[0].read_text("utf-8")
    for model, settings in [
        ("transformer", "Embed=8 Hidden=8 Depth=1"),
        ("transformer", "Embed=512 Hidden=2048 Depth=6"),
        ("bahdanau_gru", "Embed=512 Hidden=2048"),
    ]:
        one_step(ROOT / f"models/{model}.heed", folder, *(f"--set={x}" for x in settings.split()))
        size = (folder / "run/model.safetensors").stat().st_size / MEGABYTE
        translate = ["translate", folder / "run", "--max-length=20"]
        peaks = [
            heed(*translate, "--precision", precision, stdin=sources)[1] for precision in precisions
        ]
        row(f"{model}, {settings}", size, *peaks)


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        depths(Path(folder))
        print()
        memory(Path(folder))
