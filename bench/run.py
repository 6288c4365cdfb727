"""Times Heed and its peers in turn, and prints the tables of docs/performance.md."""

import argparse
import dataclasses
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import growth
import interfaces
from contestants import (
    DATA,
    HEED,
    PEERS,
    ROOT,
    Arena,
    Case,
    Decoding,
    arena,
    decode,
    decoder_training,
    peer,
    run,
)
from tables import head, row, sizes, times

RECURRENT = ["bahdanau_gru", "concat_lstm", "luong_dot"]
GRID = [
    *(Case(model, 64, 128, 32, batches=24) for model in RECURRENT),
    *(Case(model) for model in RECURRENT),
    *(Case(model, hidden=1024, batches=5) for model in RECURRENT),
    Case("transformer"),
]
TRAINED = Path(os.environ.get("HEED_TRAINED", ROOT / "runs/bench"))


def limit(field: Arena, peak: float) -> float:
    """Target tokens a second at the peak, at 6 operations for each weight that a token meets."""
    e, h, text = field.case.embed, field.case.hidden, field.workload
    out = len(text.tgt_vocab) + 4
    source, target = {
        "bahdanau_gru": (3 * h * (e + h) + h * h, 3 * h * (e + 2 * h) + h * h + h * out),
        "concat_lstm": (4 * h * (e + h) + h * h, 4 * h * (e + 2 * h) + h * h + 2 * h * out),
        "luong_dot": (4 * h * (e + h), 4 * h * (e + h) + 2 * h * h + h * out),
        "transformer": (3 * (6 * e * e + 2 * e * h), 3 * (6 * e * e + 2 * e * h) + e * out),
    }[field.case.model]
    return peak / 6 / (source * sum(len(line) + 1 for line in text.src) / text.tokens + target)


@functools.cache
def peaks() -> dict[str, float]:
    """Operations a second, in each precision that the processor multiplies natively."""
    return json.loads(run([str(HEED.with_name("peak"))])[0][0])


def native() -> str:
    return "bf16" if "bf16" in peaks() else "f32"


def pytorch(case: Case) -> list[str]:
    """Only small products can be faster in f32 than in native bf16."""
    small = case.hidden < 256 or case.batch < 16
    return sorted({f"PyTorch {native()}", *["PyTorch f32"] * small})


def grid(precision: str, every_peer: bool) -> None:
    lowest = native() if precision == "auto" else precision
    print(f"Peak: {peaks()[lowest] / 1e9:,.0f} GFLOP/s in {lowest}.\n")
    head(
        "Model",
        "Embed, Hidden, batch",
        "Heed",
        "Fastest peer",
        "Its rate",
        "Ratio",
        "Share of peak",
    )
    ratios = []
    for case in GRID:
        names = pytorch(case) if precision == "auto" else ["PyTorch f32"]
        if every_peer:
            names += [f"torch.compile {lowest}"]
        if case.model in RECURRENT and (every_peer or lowest == "f32" or case.hidden < 256):
            names += ["JAX f32"]
        with arena(case) as field:
            ours, theirs = field.heed("--precision", precision), field.fastest(names)
        ratios.append(ours.tokens_per_s / theirs.tokens_per_s)
        share = f"{ours.tokens_per_s / limit(field, peaks()[lowest]):.0%}"
        row(
            case.model,
            sizes(case),
            ours.tokens_per_s,
            theirs.name,
            theirs.tokens_per_s,
            times(ratios[-1]),
            share,
        )
    row("geometric mean", "", "", "", "", times(statistics.geometric_mean(ratios)), "")


def compare(cases: list[tuple[str, Case]]) -> list[float]:
    head("Model", "Case", "Heed", "Faster peer", "Its rate", "Ratio", "Heed, MB", "Peer, MB")
    ratios = []
    for label, case in cases:
        with arena(case) as field:
            ours, theirs = field.heed(), field.fastest(pytorch(case))
        ratios.append(ours.tokens_per_s / theirs.tokens_per_s)
        row(
            case.model,
            label,
            ours.tokens_per_s,
            theirs.name,
            theirs.tokens_per_s,
            times(ratios[-1]),
            ours.peak_mb,
            theirs.peak_mb,
        )
    return ratios


def defaults() -> None:
    cases = [Case(model, drop=0.3, forcing=0.5) for model in RECURRENT] + [
        Case("transformer", drop=0.2)
    ]
    ratios = compare([("as shipped", case) for case in cases])
    row("geometric mean", "", "", "", "", times(statistics.geometric_mean(ratios)), "", "")


def wide() -> None:
    gru = Case("bahdanau_gru", batches=4)
    change = dataclasses.replace
    shipped = [
        Case("bahdanau_gru_stateless", batches=4, drop=0.3),
        Case("plain_lstm", batches=4, drop=0.3),
        Case("luong_input_feeding", batches=3, drop=0.3),
        Case("pointer_generator", batches=3, drop=0.3, text="joint"),
        Case("language_model", hidden=1024, batches=4, drop=0.1),
        Case("classifier", 128, 128, drop=0.3, text="classes"),
        Case("tagger", 128, 128, drop=0.3, text="tags"),
    ]
    compare(
        [
            *(("as shipped", case) for case in shipped),
            (
                "a user's own cell",
                Case("multiplicative_lstm", 64, 256, batches=4, text="characters"),
            ),
            ("Hidden 100", change(gru, embed=50, hidden=100)),
            ("Hidden 650", change(gru, model="luong_dot", embed=650, hidden=650)),
            ("batch 1", change(gru, batch=1, batches=24)),
            ("batch 7", change(gru, model="concat_lstm", batch=7, batches=8)),
            ("batch 512", change(gru, model="luong_dot", batch=512, batches=1)),
            ("30 words", change(gru, text="random", vocabulary=30)),
            ("32,000 words", change(gru, text="random", vocabulary=32000, batches=2)),
            ("characters", change(gru, text="characters", batches=1)),
        ]
    )


def lengths() -> None:
    compare(
        [
            (
                f"source of {length:,}, batch {batch}",
                Case(model, batch=batch, batches=1, text="random", source_length=length),
            )
            for model, batch in (("bahdanau_gru", 8), ("luong_dot", 8), ("transformer", 2))
            for length in (20, 200, 2000)
        ]
    )


def machine() -> None:
    head("bahdanau_gru", "Heed", "PyTorch", "Ratio")
    with arena(Case("bahdanau_gru")) as field, tempfile.TemporaryDirectory() as cache:
        cold, theirs, warm = (
            field.heed(cache=cache),
            field.peer(f"PyTorch {native()}"),
            field.heed(cache=cache),
        )
        row("peak memory, MB", cold.peak_mb, theirs.peak_mb, f"{cold.peak_mb / theirs.peak_mb:.0%}")
        for label, ours in (("cold", cold), ("cache warm", warm)):
            first, their_first = ours.first_step_s, theirs.first_step_s
            row(
                f"launch to first step, {label}, s",
                f"{first:.2f}",
                f"{their_first:.2f}",
                f"{first / their_first:.0%}",
            )
        alone = field.heed("--threads", "1")
        row("one thread, tokens/s", alone.tokens_per_s, "", "")
        row(
            "all threads",
            warm.tokens_per_s,
            theirs.tokens_per_s,
            f"{times(warm.tokens_per_s / alone.tokens_per_s)} one thread",
        )
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                row(
                    "beside a busy process",
                    field.heed().tokens_per_s,
                    field.peer(f"PyTorch {native()}").tokens_per_s,
                    "",
                )
            finally:
                rival.kill()
        for cpu in ("x86-64-v3", "x86-64-v4"):
            row(f"--cpu {cpu} (f32)", field.heed("--cpu", cpu).tokens_per_s, "", "")


def trained(model: str) -> Path:
    """The decoders are trained, once, for a few epochs."""
    folder = TRAINED / model
    if not (folder / "model.safetensors").exists():
        recipe = (
            ["--config", ROOT / "examples/transformer.toml"]
            if model == "transformer"
            else ["--epochs", 4]
        )
        run(decoder_training(model, folder, *recipe))
    return folder


def bleu(result: Decoding) -> str:
    with tempfile.NamedTemporaryFile("w") as references:
        references.writelines(
            (DATA / "test2016.en").read_text("utf-8").splitlines(True)[: len(result.outputs)]
        )
        references.flush()
        command = [
            str(PEERS / "torch/bin/sacrebleu"),
            references.name,
            "-tok",
            "none",
            "-b",
            "--force",
        ]
        return subprocess.check_output(
            command, input="\n".join(result.outputs) + "\n", text=True, stderr=subprocess.DEVNULL
        ).strip()


def decoders(model: str, beam: int, batch: int, int8: bool) -> tuple[Decoding, Decoding]:
    lines = (DATA / "test2016.de").read_text("utf-8").splitlines()[: 1000 if batch > 1 else 100]
    flags = [
        str(x)
        for x in (
            trained(model),
            "--beam",
            beam,
            "--batch",
            batch,
            "--max-length",
            50,
            "--precision",
        )
    ]
    ours = [str(HEED), "translate", *flags, "int8" if int8 else "auto"]
    subprocess.run(ours, input=b"", check=True)  # Fills the object cache.
    if model == "transformer":
        precision = "int8" if int8 else "f32"
        subprocess.run(
            peer("ct2_decode.py", *flags, precision), input=b"", check=True
        )  # Converts it.
        # The cores may share each batch, or take one each; for one sentence, one core can be best.
        cores = len(os.sched_getaffinity(0))
        shares = [["--threads", cores], ["--workers", cores if batch > 1 else 1]]
        peers = [
            (f"CTranslate2 {precision}", peer("ct2_decode.py", *flags, precision, *share))
            for share in shares
        ]
    else:
        peers = [
            (f"PyTorch {precision}", peer("torch_decode.py", *flags, precision))
            for precision in ("bf16", "f32")
        ]
    return decode("Heed", ours, lines), max(
        (decode(*entry, lines) for entry in peers), key=lambda result: result.lines_per_s
    )


def decoding(models: list[str], int8: bool = False) -> None:
    head(
        "Model",
        "Beam, batch",
        "Heed, lines/s",
        "Fastest peer",
        "Its rate",
        "Ratio",
        "BLEU: Heed, peer",
        "First line, s: Heed, peer",
    )
    ratios = []
    for model in models:
        for beam, batch in ((1, 64), (5, 64), (1, 1), (5, 1)):
            ours, theirs = decoders(model, beam, batch, int8)
            ratios.append(ours.lines_per_s / theirs.lines_per_s)
            first = f"{ours.first_line_s:.2f}, {theirs.first_line_s:.2f}"
            row(
                model,
                f"{beam}, {batch}",
                ours.lines_per_s,
                theirs.name,
                theirs.lines_per_s,
                times(ratios[-1]),
                f"{bleu(ours)}, {bleu(theirs)}",
                first,
            )
    row("geometric mean", "", "", "", "", times(statistics.geometric_mean(ratios)), "", "")


def main() -> None:
    sections: dict[str, Callable[[], None]] = {
        "grid": lambda: grid("auto", arguments.every_peer),
        "f32": lambda: grid("f32", arguments.every_peer),
        "defaults": defaults,
        "decode": lambda: decoding([*RECURRENT, "transformer"]),
        "int8": lambda: decoding(["transformer"], int8=True),
        "machine": machine,
        "growth": growth.report,
        "lengths": lengths,
        "wide": wide,
        "python": lambda: interfaces.python(trained("bahdanau_gru")),
        "layer": interfaces.layer,
    }
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}; by default all")
    parser.add_argument(
        "--every-peer", action="store_true", help="on the grid, try the slower peers too"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {min(unknown)}")
    if not DATA.is_dir():
        parser.error(f"{DATA} is missing: set HEED_SHARED to a folder that holds data/multi30k/tok")
    for name in arguments.sections or sections:
        print(f"\n## {name}\n")
        sections[name]()


if __name__ == "__main__":
    main()
