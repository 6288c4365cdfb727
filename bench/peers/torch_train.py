"""Times whole training steps (forward, backward, clipping, Adam) in PyTorch; prints a JSON line."""

import ctypes

import torch
import torch_models as grid
import torch_other_models as other
from corpus import PAD, Batch, load, report_training, training_flags
from torch import Tensor

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MODELS = {
    "bahdanau_gru": grid.BahdanauGru,
    "concat_lstm": grid.ConcatLstm,
    "luong_dot": grid.LuongDot,
    "transformer": grid.Transformer,
    "bahdanau_gru_stateless": other.StatelessGru,
    "plain_lstm": other.PlainLstm,
    "luong_input_feeding": other.InputFeeding,
    "pointer_generator": other.PointerGenerator,
    "language_model": other.LanguageModel,
    "classifier": other.Classifier,
    "tagger": other.Tagger,
    "multiplicative_lstm": other.MultiplicativeLstm,
}


def tune_process() -> None:
    torch.set_flush_denormal(True)
    # An allocator that keeps freed blocks has no page faults in a step.
    for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
        ctypes.CDLL(None).mallopt(option, 2**31 - 1)


def step(
    model: torch.nn.Module, adam: torch.optim.Adam, src: Tensor, tgt: Tensor, precision: str
) -> Tensor:
    adam.zero_grad()
    with torch.autocast(src.device.type, torch.bfloat16, enabled=precision == "bf16"):
        loss = model(src, tgt) / (tgt != PAD).sum()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    adam.step()
    return loss.detach()


def main() -> None:
    parser = training_flags(__doc__)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--drop", type=float, default=0)
    parser.add_argument("--forcing", type=float, default=1)
    args = parser.parse_args()

    torch.manual_seed(0)
    tune_process()
    batches, source, target = load(args.workload, args.batch)
    # The flag governs the CPU kernel too, which is the slower one on short sequences.
    torch.backends.cuda.enable_flash_sdp(max(src.shape[1] for src, _ in batches) > 100)
    model = MODELS[args.model](
        grid.Sizes(source, target, args.embed, args.hidden, args.drop, args.forcing)
    )
    if args.compile and hasattr(model, "step"):
        model.step = torch.compile(model.step, dynamic=True)
    elif args.compile:
        model.compile(dynamic=True)
    adam = torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def train(some: list[Batch]) -> float:
        for batch in some:
            src, tgt = map(torch.from_numpy, batch)
            loss = step(model, adam, src, tgt, args.precision)
        return loss.item()

    report_training(train, batches, args.passes)


if __name__ == "__main__":
    main()
