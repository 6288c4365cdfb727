"""The shipped models beyond the grid, and a user's own cell, tuned in the same ways."""

import math

import torch
import torch.nn.functional as F
from corpus import PAD
from torch import Tensor, nn
from torch_models import (
    BahdanauGru,
    LuongDot,
    Model,
    Sizes,
    attend,
    cross_entropy,
    drop_residuals,
    gru_gates,
    lstm_gates,
    shifted,
)


class StatelessGru(BahdanauGru):
    def gates(self, gx: Tensor, h: Tensor, w_state: Tensor) -> Tensor:
        return gru_gates(gx, self.cell.bias_hh, 0)


class PlainLstm(LuongDot):
    def features(self, h: Tensor, memory: Tensor, pad: Tensor) -> Tensor:
        return h


class InputFeeding(Model):
    def __init__(self, sizes: Sizes):
        super().__init__(sizes)
        embed, hidden = sizes.embed, sizes.hidden
        self.encoder = nn.LSTM(
            embed, hidden, 2, batch_first=True, dropout=sizes.drop, bidirectional=True
        )
        self.bridge, self.key = nn.Linear(2 * hidden, hidden), nn.Linear(2 * hidden, hidden, False)
        self.from_x, self.from_state = (
            nn.Linear(embed, 4 * hidden),
            nn.Linear(2 * hidden, 4 * hidden, False),
        )
        self.mix, self.out = nn.Linear(3 * hidden, hidden), nn.Linear(hidden, sizes.target)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        pad, (words, inputs) = src == PAD, self.embedded(src, tgt)
        memory = self.encoder(words)[0]
        h, keys, outputs = torch.tanh(self.bridge(memory.mean(1))), self.key(memory), []
        c, feed, memory = torch.zeros_like(h), torch.zeros_like(h), memory.to(keys.dtype)
        for gx in self.from_x(inputs).unbind(1):
            h, c = lstm_gates(gx + self.from_state(torch.cat([feed, h], 1)), c)
            context = attend(torch.bmm(keys, h[:, :, None])[:, :, 0], memory, pad)
            feed = self.drop(torch.tanh(self.mix(torch.cat([context, h], 1))))
            outputs.append(feed)
        return cross_entropy(self.out(torch.stack(outputs, 1)), tgt)


class PointerGenerator(Model):
    def __init__(self, sizes: Sizes):
        super().__init__(sizes)
        embed, hidden = sizes.embed, sizes.hidden
        self.tgt_embed = self.src_embed
        self.encoder = nn.GRU(embed, hidden, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(embed, hidden, batch_first=True)
        self.bridge, self.key = nn.Linear(2 * hidden, hidden), nn.Linear(2 * hidden, hidden)
        self.query, self.mix = nn.Linear(hidden, hidden), nn.Linear(3 * hidden, hidden)
        self.covered, self.v = (nn.Parameter(torch.randn(hidden) / math.sqrt(hidden)) for _ in "cv")
        self.out, self.switch = nn.Linear(hidden, sizes.target), nn.Linear(3 * hidden + embed, 1)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        pad, (words, inputs) = src == PAD, self.embedded(src, tgt)
        memory = self.encoder(words)[0]
        h = self.decoder(inputs, torch.tanh(self.bridge(memory.mean(1))).float()[None])[0]
        keys, coverage, steps = self.key(memory), torch.zeros(src.shape), []
        covered = self.covered.to(keys.dtype)
        for query in self.query(h).unbind(1):
            seen = coverage.to(keys.dtype)[:, :, None] * covered
            scores = torch.tanh(keys + query[:, None] + seen) @ self.v
            steps.append(scores.masked_fill(pad, -math.inf).softmax(1))
            coverage = coverage + steps[-1]
        weights = torch.stack(steps, 1)
        state = torch.cat([h, weights @ memory], 2)
        logits = self.out(self.drop(torch.tanh(self.mix(state))))
        share = torch.sigmoid(self.switch(torch.cat([state, inputs], 2)))[:, :, 0]
        # Only the reference's probability is needed, so the copies are never scattered.
        generated = torch.exp(
            -F.cross_entropy(logits.flatten(0, 1), tgt.flatten(), reduction="none")
        )
        copied = (weights * (src[:, None] == tgt[:, :, None])).sum(2)
        likelihood = share * generated.view_as(tgt) + (1 - share) * copied
        repeats = torch.minimum(weights, weights.cumsum(1) - weights).sum(2)
        return ((repeats - torch.log(likelihood + 1e-12)) * (tgt != PAD)).sum()


class LanguageModel(Model):
    def __init__(self, sizes: Sizes):
        super().__init__(sizes)
        self.position = nn.Buffer(torch.randn(4096, sizes.embed))
        layer = nn.TransformerEncoderLayer(
            sizes.embed, 4, sizes.hidden, 0.0, batch_first=True, norm_first=True
        )
        self.body = nn.TransformerEncoder(layer, 4, nn.LayerNorm(sizes.embed), False)
        drop_residuals(self.body, sizes.drop)
        nn.init.normal_(self.tgt_embed.weight, std=sizes.embed**-0.5)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        x = self.drop(self.tgt_embed(shifted(tgt)) + self.position[: tgt.shape[1]])
        mask = nn.Transformer.generate_square_subsequent_mask(tgt.shape[1])
        return cross_entropy(
            F.linear(self.body(x, mask, is_causal=True), self.tgt_embed.weight), tgt
        )


class Classifier(Model):
    def __init__(self, sizes: Sizes):
        super().__init__(sizes)
        self.encoder = nn.GRU(sizes.embed, sizes.hidden, batch_first=True, bidirectional=True)
        self.key, self.v = (
            nn.Linear(2 * sizes.hidden, sizes.hidden),
            nn.Linear(sizes.hidden, 1, False),
        )
        self.out = nn.Linear(2 * sizes.hidden, sizes.target)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        states = self.encoder(self.drop(self.src_embed(src)))[0]
        pooled = attend(self.v(torch.tanh(self.key(states)))[:, :, 0], states, src == PAD)
        return cross_entropy(self.out(self.drop(pooled)), tgt[:, 0])


class Tagger(Model):
    def __init__(self, sizes: Sizes):
        super().__init__(sizes)
        self.encoder = nn.LSTM(sizes.embed, sizes.hidden, batch_first=True, bidirectional=True)
        self.key = nn.Linear(2 * sizes.hidden, 2 * sizes.hidden, False)
        self.out = nn.Linear(4 * sizes.hidden, sizes.target)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        src, tgt = src[:, :-1], tgt[:, :-1]  # A tagger has no end marks.
        states = self.encoder(self.drop(self.src_embed(src)))[0]
        scores = (states @ self.key(states).mT).masked_fill((src == PAD)[:, None], -math.inf)
        features = torch.cat([states, scores.softmax(2) @ states], 2)
        return cross_entropy(self.out(self.drop(features)), tgt)


class MultiplicativeLstm(Model):
    def __init__(self, sizes: Sizes):
        super().__init__(sizes)
        embed, hidden = sizes.embed, sizes.hidden
        self.from_x, self.gates_x = nn.Linear(embed, hidden, False), nn.Linear(embed, 4 * hidden)
        self.from_h, self.gates_m = (
            nn.Linear(hidden, hidden, False),
            nn.Linear(hidden, 4 * hidden, False),
        )
        self.out = nn.Linear(hidden, sizes.target)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        x, outputs = self.tgt_embed(shifted(tgt)), []
        h = c = torch.zeros(len(tgt), self.sizes.hidden)
        for mx, gx in zip(self.from_x(x).unbind(1), self.gates_x(x).unbind(1), strict=True):
            h, c = lstm_gates(gx + self.gates_m(mx * self.from_h(h)), c)
            outputs.append(h)
        return cross_entropy(self.out(torch.stack(outputs, 1)), tgt)
