"""Times whole training steps on a GPU, each replayed as one CUDA graph.

Many of these compile at once, and then take the card in turn. So this prints a line when it is
ready, waits for a line on stdin, prints its times, and stays until stdin closes.
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Callable

import torch
import torch._dynamo
import torch.fx.experimental._config
from corpus import load, training_flags
from torch import Tensor, nn
from torch_models import Sizes
from torch_train import MODELS, step

PASS_SECONDS = 0.1
Step = Callable[[], Tensor]


def make_model(name: str, sizes: Sizes) -> nn.Module:
    if name != "t5":
        return MODELS[name](sizes)
    from torch_t5 import T5  # The others neither need transformers nor wait for it.

    return T5(sizes)


def compile_model(model: nn.Module, way: str) -> None:
    """`parts` are the loss and what repeats; `shapes` compiles those anew for each length."""
    # Past the default limit, further shapes would silently run uncompiled.
    torch._dynamo.config.recompile_limit = 64
    # Lengths that are equal in the first batch would be taken to be always so.
    torch.fx.experimental._config.use_duck_shape = False
    if way == "whole":
        model.compile(dynamic=True)
        return
    # With None, only the sizes that are seen to change become symbols, at the cost of a second
    # compilation. A block is too slow for that, and its parameters fix its widths anyway.
    for name in ("step", "features", "loss"):
        if hasattr(model, name):
            dynamic = False if way == "shapes" else None
            setattr(model, name, torch.compile(getattr(model, name), dynamic=dynamic))
    for name, module in model.named_modules():
        if name.endswith((".layers", ".block")):
            for block in module:
                # `block.compile` would silently skip torch.nn's own layers.
                block.forward = torch.compile(block.forward, dynamic=way != "shapes")


def captured(steps: list[Step]) -> list[Step]:
    """The graphs never overlap, so they share their memory."""
    pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
    torch.cuda.synchronize()
    # Compiling, tuning and making the optimiser's state cannot be captured. A later batch can
    # replace the code that an earlier one ran, hence the second round.
    with torch.cuda.stream(stream):
        for each in steps * 2:
            each()

    def capture(each: Step) -> Step:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, stream=stream):
            loss = each()

        def replay() -> Tensor:
            graph.replay()
            return loss

        return replay

    return [capture(each) for each in steps]


def prepare(args: argparse.Namespace) -> list[Step]:
    """A step for each batch, which is on the device already."""
    batches, source, target = load(args.workload, args.batch)
    # With an odd number of words, the output layer would miss cuBLAS's fastest kernels.
    target += -target % 64
    model = make_model(args.model, Sizes(source, target, args.embed, args.hidden)).to(args.device)
    if args.compile:
        compile_model(model, args.compile)
    adam = torch.optim.Adam(model.parameters(), 1e-3, fused=True, capturable=args.device == "cuda")

    def step_on(src: Tensor, tgt: Tensor) -> Step:
        return lambda: step(model, adam, src, tgt, args.precision)

    return [step_on(*(torch.from_numpy(ids).to(args.device) for ids in pair)) for pair in batches]


def main() -> None:
    parser = training_flags(__doc__)
    parser.add_argument("--compile", choices=["whole", "parts", "shapes"])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    # The graphs hold only addresses, so these must keep the model and the batches alive.
    eager = prepare(args)
    steps = captured(eager) if args.device == "cuda" else eager

    def epochs(count: int) -> tuple[float, float]:
        """The seconds that an epoch takes, and the last loss. Reading that waits for the card."""
        begin = time.perf_counter()
        for each in steps * count:
            loss = each()
        value = loss.item()
        return (time.perf_counter() - begin) / count, value

    epochs(1)
    print(json.dumps({"ready": True}), flush=True)
    if not sys.stdin.readline():
        return
    count = math.ceil(PASS_SECONDS / epochs(1)[0])
    seconds, losses = zip(*(epochs(count) for _ in range(args.passes)), strict=True)
    print(json.dumps({"seconds": seconds, "loss": losses[-1]}), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
