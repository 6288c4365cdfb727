"""Times the Python package beside the command line, and a Heed layer beside an eager one."""

import json
import statistics
import subprocess
import time
from pathlib import Path

from contestants import DATA, HEED, PASSES, Case, arena, decode, peer, run
from tables import head, row, sizes, times

TURNS = 5
SMALL = Case("bahdanau_gru", 64, 128, 32, batches=24)


def in_python(job: str, **request: object) -> dict[str, float]:
    return json.loads(run(peer("heed_python.py", job, json.dumps(request, default=str)))[0][-1])


def compare(name: str, turns: list[tuple[float, float]]) -> None:
    """The two took turns, so the ratio is taken turn by turn."""
    command, package = (statistics.median(side) for side in zip(*turns, strict=True))
    row(name, command, package, f"{statistics.median(b / a for a, b in turns):.1%}")


def training(case: Case, epochs: int) -> None:
    with arena(case) as field:
        folder, tokens = field.folder, field.workload.tokens * epochs
        files = [folder / "src.txt", folder / "tgt.txt"]
        settings = {"Embed": case.embed, "Hidden": case.hidden}
        vocabularies = {"Source": folder / "src.vocab", "Target": folder / "tgt.vocab"}
        flags = {"batch": case.batch, "epochs": epochs, "tokens": "word", "hold-out": 0}
        command = [HEED, "train", case.model, "--overwrite", "--out", folder / "run"]
        command += [f"--{key}={value}" for key, value in flags.items()]
        command += [f"--set={key}={value}" for key, value in settings.items()]
        command += [f"--vocab={key}={value}" for key, value in vocabularies.items()]
        options = {"set": settings, "vocab": vocabularies, "out": folder / "run", **flags}
        whole, own = [], []
        for _ in range(TURNS + 1):
            begin = time.perf_counter()
            done = subprocess.run(
                [*map(str, command), "--json", "--train", *files], capture_output=True, check=True
            )
            rate = tokens / (time.perf_counter() - begin)
            got = in_python("train", spec=case.model, train=files, **options)
            whole.append((rate, tokens / got["seconds"]))
            steps = json.loads(done.stdout.splitlines()[-1])["target_tokens_per_s"]
            own.append((steps, field.workload.tokens / got["own_batches"]))
    compare(f"`heed.train`, {sizes(case)}: tokens/s of the whole run", whole[1:])
    compare(f"`Trainer.step`, {sizes(case)}: tokens/s of the steps", own[1:])


def translating(folder: Path, beam: int, together: bool) -> None:
    lines = (DATA / "test2016.de").read_text("utf-8").splitlines()[: 1000 if together else 200]
    command = [HEED, "translate", folder, f"--beam={beam}", f"--batch={64 if together else 1}"]
    turns = [
        (
            decode("Heed", [str(word) for word in command], lines).lines_per_s,
            in_python("translate", folder=folder, lines=lines, beam=beam, together=together)[
                "rate"
            ],
        )
        for _ in range(TURNS)
    ]
    compare(
        f"`translate`, beam {beam}, {'all at once' if together else 'a line a call'}: lines/s",
        turns,
    )


def python(folder: Path) -> None:
    head("Job", "Command line", "Python", "Python's share")
    training(Case("bahdanau_gru"), 4)
    training(SMALL, 8)
    for beam, together in ((1, True), (5, True), (1, False)):
        translating(folder, beam, together)


def layer() -> None:
    head("Embed, Hidden, batch", "Precision", "Eager, ms", "Heed, ms", "Ratio", "Whole step")
    for case in (SMALL, Case("bahdanau_gru"), Case("bahdanau_gru", hidden=1024, batches=4)):
        flags = ["--embed", case.embed, "--hidden", case.hidden, "--batch", case.batch]
        for precision in ("f32", "bf16"):
            with arena(case) as field:
                command = peer("torch_layer.py", case.model, field.folder, *flags)
                report = run([*command, f"--passes={PASSES}", f"--precision={precision}"])[0][-1]
            eager, fused = (
                [
                    statistics.median(column) * 1e3 / case.batches
                    for column in zip(*rows, strict=True)
                ]
                for rows in json.loads(report).values()
            )
            ratios = (times(slow / fast) for slow, fast in zip(eager, fused, strict=True))
            row(sizes(case), precision, f"{eager[0]:.1f}", f"{fused[0]:.1f}", *ratios)
