"""Batched greedy and beam search in PyTorch, over a recurrent model that Heed trained.

Keys are hoisted and shared by a sentence's beams, the embedding's projection is a table, and
finished sentences leave the batch. A sentence is finished when its best candidate ends.
"""

import math

import torch
import torch.nn.functional as F
from corpus import BOS, EOS, PAD, encode, lines_of, padded
from safetensors.torch import load_file
from serve import decoding_flags, serve
from torch import Tensor, nn
from torch_models import gru_gates, lstm_gates
from torch_train import tune_process

Tensors = list[Tensor]


class Decoder:
    """Which of the three models it is shows in the names of the weights."""

    def __init__(self, weights: dict[str, Tensor]):
        self.w = w = weights
        embed, hidden = w["src_embed.weight"].shape[1], w["cell.weight_hh"].shape[1]
        self.gru, self.dot = "attention.key.weight" in w, "mix.weight" in w
        self.encoder = (nn.GRU if self.gru else nn.LSTM)(
            embed, hidden, batch_first=True, dtype=w["out.bias"].dtype
        )
        self.encoder.load_state_dict(
            {f"{k[8:]}_l0": v for k, v in w.items() if k.startswith("encoder.")}
        )
        inputs, bias = (
            w["cell.weight_ih"],
            w["cell.bias_ih"] + (0 if self.gru else w["cell.bias_hh"]),
        )
        w_embed = inputs[:, hidden:] if self.gru else inputs[:, :embed]
        self.table = F.linear(w["tgt_embed.weight"], w_embed, bias)
        if self.gru:
            self.w_context = inputs[:, :hidden].contiguous()
        elif not self.dot:
            self.w_query, self.w_key = (
                x.contiguous() for x in w["attention.score.weight"].chunk(2, 1)
            )
            self.w_state = torch.cat([inputs[:, embed:], w["cell.weight_hh"]], 1)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, self.w[f"{name}.weight"], self.w[f"{name}.bias"])

    def start(self, src: Tensor) -> tuple[Tensors, Tensors]:
        """Returns what a sentence's beams share, and their states, as [sentence, beam, ...]."""
        pad, words = src == PAD, F.embedding(src, self.w["src_embed.weight"])
        if pad.any():
            packed = nn.utils.rnn.pack_padded_sequence(words, (~pad).sum(1), True, False)
            memory, state = self.encoder(packed)
            memory = nn.utils.rnn.pad_packed_sequence(memory, True)[0]
        else:
            memory, state = self.encoder(words)
        if self.gru:
            keys = self.linear("attention.key", memory)
        else:
            keys = (
                memory if self.dot else F.linear(memory, self.w_key, self.w["attention.score.bias"])
            )
        states = [state] if self.gru else state
        return [memory, keys, pad[:, None]], [x[0][:, None] for x in states]

    def step(self, shared: Tensors, state: Tensors, previous: Tensor) -> tuple[Tensor, Tensors]:
        (memory, keys, pad), h, gx, w = shared, state[0], self.table[previous], self.w
        if self.dot:
            h, c = lstm_gates(gx + F.linear(h, w["cell.weight_hh"]), state[1])
            scores = h @ keys.mT
        else:
            query = self.linear("attention.query", h) if self.gru else F.linear(h, self.w_query)
            scores = (keys[:, None] + query[:, :, None]).tanh_() @ w["attention.v"]
        context = scores.masked_fill_(pad, -math.inf).softmax(2) @ memory
        if self.dot:
            return self.linear("out", self.linear("mix", torch.cat([context, h], 2)).tanh_()), [
                h,
                c,
            ]
        if self.gru:
            gh = F.linear(h, w["cell.weight_hh"], w["cell.bias_hh"])
            h = gru_gates(gx + F.linear(context, self.w_context), gh, h)
            return self.linear("out", h), [h]
        h, c = lstm_gates(gx + F.linear(torch.cat([context, h], 2), self.w_state), state[1])
        return self.linear("out", torch.cat([h, context], 2)), [h, c]


def search(decoder: Decoder, src: Tensor, beam: int, limit: int) -> list[list[int]]:
    shared, state = decoder.start(src)
    live, totals = torch.arange(len(src)), torch.zeros(len(src), 1)
    history = torch.full((len(src), 1, 1), BOS)
    best: list[tuple[float, list[int]]] = [(-math.inf, [])] * len(src)
    for length in range(1, limit + 2):
        logits, state = decoder.step(shared, state, history[:, :, -1])
        if beam == 1:
            tokens = logits.argmax(2)
        else:
            scores = logits.log_softmax(2, dtype=torch.float32).add_(totals[:, :, None])
            totals, picks = scores.flatten(1).topk(beam)
            rows, parents = torch.arange(len(live))[:, None], picks // logits.shape[2]
            tokens, history = picks % logits.shape[2], history[rows, parents]
            state = [x[rows, parents] for x in state]
        history = torch.cat([history, tokens[:, :, None]], 2)
        ended = (tokens == EOS) | (length > limit)
        if not ended.any():
            continue
        for row, k in ended.nonzero().tolist():
            found = totals[row, k].item() / length, history[row, k, 1:-1].tolist()
            best[live[row]] = max(best[live[row]], found)
        keep = ~ended[:, 0]
        if not keep.any():
            break
        totals = totals.masked_fill(ended, -math.inf)
        if not keep.all():
            live, totals, history = live[keep], totals[keep], history[keep]
            shared, state = [x[keep] for x in shared], [x[keep] for x in state]
    return [ids for _, ids in best]


def main() -> None:
    args = decoding_flags(__doc__).parse_args()
    tune_process()
    dtype = torch.bfloat16 if args.precision == "bf16" else torch.float32
    decoder = Decoder(
        {k: v.to(dtype) for k, v in load_file(args.folder / "model.safetensors").items()}
    )
    source, target = (lines_of(args.folder / f"{name}.vocab") for name in ("Source", "Target"))

    @torch.inference_mode()
    def translate(lines: list[str]) -> list[str]:
        rows, outputs = encode(lines, source), [""] * len(lines)
        order = sorted(range(len(rows)), key=lambda i: len(rows[i]))
        for first in range(0, len(order), args.batch):
            group = order[first : first + args.batch]
            src = torch.from_numpy(padded([rows[i] for i in group]))
            for i, ids in zip(group, search(decoder, src, args.beam, args.max_length), strict=True):
                outputs[i] = " ".join(target[token] for token in ids)
        return outputs

    serve(translate)


if __name__ == "__main__":
    main()
