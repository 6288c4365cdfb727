"""Holds the loss and gradients of bench/t5.heed to transformers', at a small size.

usage: check_t5.py HEED
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from corpus import PAD
from safetensors.torch import load_file, save_file
from torch_models import Sizes
from torch_t5 import T5

SPEC = Path(__file__).parents[1] / "t5.heed"
RENAMES = {
    r"(\w+)\.block\.0.*relative_attention_bias\.weight": r"\1_bias",
    r"\.final_layer_norm": "_norm",
    r"\.block": "",
    r"layer\.0\.layer_norm": "attention_norm",
    r"(decoder\.\d+)\.layer\.1\.layer_norm": r"\1.source_norm",
    r"layer\.\d\.layer_norm": "feed_norm",
    r"layer\.0\.SelfAttention": "attention",
    r"layer\.1\.EncDecAttention": "source",
    r"layer\.\d\.DenseReluDense": "feed",
}


def heed_name(name: str) -> str:
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def main(heed: str) -> None:
    torch.manual_seed(0)
    model = T5(Sizes(50, 50, 24, 40), num_layers=2, num_heads=3, d_kv=16)
    weights = {heed_name(name): weight for name, weight in model.body.named_parameters()}
    inputs = {}
    # The longest reach past the last bucket.
    for side, lengths in (("src", [140, 3, 17]), ("tgt", [9, 135, 20])):
        length = inputs[f"{side}.length"] = torch.tensor(lengths)
        ids = torch.randint(4, 50, (len(lengths), max(lengths)))
        inputs[side] = ids.masked_fill(torch.arange(max(lengths)) >= length[:, None], PAD)
    loss = model(inputs["src"], inputs["tgt"])
    loss.backward()
    expected = {"loss": loss.detach()} | {f"grad.{name}": w.grad for name, w in weights.items()}

    with tempfile.TemporaryDirectory() as folder:
        save_file({name: w.detach() for name, w in weights.items()}, f"{folder}/w.safetensors")
        save_file(inputs, f"{folder}/in.safetensors")
        flags = "--weights w.safetensors --input in.safetensors --out got.safetensors"
        flags += " --grad --precision f32 --set drop=0 --set Key=16"
        subprocess.run([Path(heed).resolve(), "run", SPEC, *flags.split()], cwd=folder, check=True)
        got = load_file(f"{folder}/got.safetensors")
    error, name = max(
        (((got[name] - value).norm() / value.norm()).nan_to_num(1).item(), name)
        for name, value in expected.items()
    )
    print(f"Of {len(expected)} tensors, {name} has the greatest relative error: {error:.1e}")
    sys.exit(error > 1e-4)


if __name__ == "__main__":
    main(*sys.argv[1:])
