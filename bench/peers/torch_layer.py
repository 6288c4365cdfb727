"""Times a PyTorch model's decoder, eager and as a Heed module, within whole training steps.

The two take turns, pass by pass. It prints a JSON line of each one's seconds for each pass.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path

import heed
import torch
from corpus import PAD, load, training_flags
from torch import Tensor
from torch_models import BahdanauGru, Sizes, cross_entropy, last
from torch_train import tune_process

SPEC = Path(__file__).parents[2] / "examples/decoder.heed"
Decoder = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


def step(model: BahdanauGru, decode: Decoder, src: Tensor, tgt: Tensor, bf16: bool) -> float:
    """Computes the gradients, and returns the decoder's seconds, forward and backward."""
    pad = src == PAD
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        words, inputs = model.embedded(src, tgt)
        memory = model.encoder(words)[0]
        before = inputs, memory, last(memory, pad)
        # The graph is cut on both sides of the decoder, so that its backward pass can be timed.
        x, seen, h = (each.detach().requires_grad_() for each in before)
        begin = time.perf_counter()
        states = decode(x, seen, h, pad, tgt)
        seconds = time.perf_counter() - begin
        after = states.detach().requires_grad_()
        loss = cross_entropy(model.out(after), tgt) / (tgt != PAD).sum()
    loss.backward()
    begin = time.perf_counter()
    states.backward(after.grad)
    seconds += time.perf_counter() - begin
    torch.autograd.backward(before, [each.grad for each in (x, seen, h)])
    return seconds


def main() -> None:
    args = training_flags(__doc__).parse_args()
    torch.manual_seed(0)
    tune_process()
    arrays, source, target = load(args.workload, args.batch)
    batches = [(torch.from_numpy(src), torch.from_numpy(tgt)) for src, tgt in arrays]
    model = BahdanauGru(Sizes(source, target, args.embed, args.hidden))
    adam = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    fused = heed.torch.module(SPEC, fn="decoder", set={"Embed": args.embed, "Hidden": args.hidden})
    fused.cell = model.cell
    fused.attention.query, fused.attention.key, fused.attention.v = model.query, model.key, model.v
    decoders: dict[str, Decoder] = {
        "eager": lambda x, memory, h, pad, _: model.decode(x, memory, h, pad),
        "heed": lambda x, memory, h, pad, tgt: fused(
            x, memory, h, lengths={"S": (~pad).sum(1), "T": (tgt != PAD).sum(1)}
        ),
    }

    slopes = []
    for decode in decoders.values():
        adam.zero_grad()
        step(model, decode, *batches[0], False)
        slopes.append([parameter.grad for parameter in model.parameters()])
    torch.testing.assert_close(*slopes, rtol=1e-3, atol=1e-6)

    report: dict[str, list[tuple[float, float]]] = {name: [] for name in decoders}
    for _ in range(args.passes + 1):
        for name, decode in decoders.items():
            begin, inside = time.perf_counter(), 0.0
            for src, tgt in batches:
                adam.zero_grad()
                inside += step(model, decode, src, tgt, args.precision == "bf16")
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
                adam.step()
            report[name].append((inside, time.perf_counter() - begin))
    print(json.dumps({name: passes[1:] for name, passes in report.items()}))


if __name__ == "__main__":
    main()
