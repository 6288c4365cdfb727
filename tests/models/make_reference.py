"""Writes reference/*.safetensors: each model's loss, logits and gradients, from PyTorch.

The models here share no code with Heed. They run in float64, on one unpadded example at a time.
Run this with torch and safetensors installed; the tests need only its output.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.func import functional_call

EMBED, HIDDEN, UNITS, SOURCE, TARGET, LABELS, START = 5, 6, 7, 11, 9, 4, 2
WIDTH, HEADS = 6, 2
LENGTHS = {"S": [5, 1, 3], "T": [3, 4, 1]}

Example = dict[str, Tensor]
Result = tuple[Tensor, Tensor | None]  # The loss, and the logits or a function's result.


class Weights:
    """Makes each parameter when it is first asked for, under its name in the spec."""

    def __init__(self, store: dict[str, Tensor], path: str = "") -> None:
        self.store, self.path = store, path

    def __getitem__(self, name: str) -> "Weights":
        return Weights(self.store, f"{self.path}{name}.")

    def __call__(self, name: str, *shape: int) -> Tensor:
        if self.path + name not in self.store:
            self.store[self.path + name] = (torch.rand(shape) - 0.5).double().requires_grad_()
        return self.store[self.path + name]

    def linear(self, x: Tensor, size: int, bias: bool = True) -> Tensor:
        return F.linear(x, self("weight", size, x.shape[-1]), self("bias", size) if bias else None)

    def embed(self, ids: Tensor, vocabulary: int, size: int = EMBED) -> Tensor:
        return F.embedding(ids, self("weight", vocabulary, size))

    def norm(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, [WIDTH], self("weight", WIDTH), self("bias", WIDTH))

    def run(self, module: nn.Module, *inputs: object, rename: Callable[[str], str] = str) -> Tensor:
        """Calls one of PyTorch's modules with these weights. A recurrent one gives a tuple."""
        own = {name: self(rename(name), *p.shape) for name, p in module.named_parameters()}
        result: Tensor = functional_call(module, own, inputs)
        return result

    def gru(self, x: Tensor, h: Tensor) -> Tensor:
        return self.run(nn.GRUCell(len(x), HIDDEN), x, h)

    def lstm(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        state = self.run(nn.LSTMCell(len(x), HIDDEN), x, (h, c))
        return state[0], state[1]

    def bidirectional(self, kind: type[nn.GRU | nn.LSTM], x: Tensor, depth: int = 1) -> Tensor:
        def rename(name: str) -> str:
            stem, level = name.removesuffix("_reverse").split("_l")
            direction = "backward" if name.endswith("_reverse") else "forward"
            return f"{f'layers.{level}.' if depth > 1 else ''}{direction}.cell.{stem}"

        return self.run(kind(EMBED, HIDDEN, depth, bidirectional=True), x, rename=rename)[0]


def first_level(name: str) -> str:
    return name.removesuffix("_l0")


def shifted(target: Tensor) -> Tensor:
    return F.pad(target[:-1], (1, 0), value=START)


def scored(logits: Tensor | list[Tensor], target: Tensor, smoothing: float = 0) -> Result:
    stacked = logits if isinstance(logits, Tensor) else torch.stack(logits)
    return F.cross_entropy(stacked, target, reduction="sum", label_smoothing=smoothing), stacked


def additive(w: Weights, q: Tensor, memory: Tensor, units: int, extra: Tensor | int = 0) -> Tensor:
    hidden = torch.tanh(w["query"].linear(q, units) + w["key"].linear(memory, units) + extra)
    return (hidden @ w("v", units)).softmax(0)


def concatenated(w: Weights, q: Tensor, memory: Tensor, units: int) -> Tensor:
    pairs = torch.cat([q.expand(len(memory), -1), memory], 1)
    return (torch.tanh(w["score"].linear(pairs, units)) @ w("v", units)).softmax(0)


def general(w: Weights, q: Tensor, memory: Tensor) -> Tensor:
    return (q @ w["key"].linear(memory, q.shape[-1], bias=False).T).softmax(-1)


def multi_head(w: Weights, x: Tensor, memory: Tensor, causal: bool = False) -> Tensor:
    q, k, v = (
        w[name].linear(source, WIDTH).view(len(source), HEADS, -1).transpose(0, 1)
        for name, source in (("query", x), ("key", memory), ("value", memory))
    )
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=causal)
    return w["out"].linear(mixed.transpose(0, 1).flatten(1), WIDTH)


def bahdanau(w: Weights, example: Example, stateless: bool) -> Result:
    words = w["src_embed"].embed(example["src"], SOURCE)
    memory = w["encoder"].run(nn.GRU(EMBED, HIDDEN), words, rename=first_level)[0]
    h, logits = memory[-1], []
    for x in w["tgt_embed"].embed(shifted(example["tgt"]), TARGET):
        context = additive(w["attention"], h, memory, HIDDEN) @ memory
        h = w["cell"].gru(torch.cat([context, x]), torch.zeros_like(h) if stateless else h)
        logits.append(w["out"].linear(h, TARGET))
    return scored(logits, example["tgt"])


def lstm_translator(w: Weights, example: Example, attention: str) -> Result:
    words = w["src_embed"].embed(example["src"], SOURCE)
    memory, state = w["encoder"].run(nn.LSTM(EMBED, HIDDEN), words, rename=first_level)
    h, c, logits = state[0][0], state[1][0], []
    for x in w["tgt_embed"].embed(shifted(example["tgt"]), TARGET):
        if attention == "concat":
            context = concatenated(w["attention"], h, memory, HIDDEN) @ memory
            h, c = w["cell"].lstm(torch.cat([x, context]), h, c)
            y = torch.cat([h, context])
        else:
            h, c = w["cell"].lstm(x, h, c)
            y = h
        if attention == "dot":
            y = torch.tanh(
                w["mix"].linear(torch.cat([(memory @ h).softmax(0) @ memory, h]), HIDDEN)
            )
        logits.append(w["out"].linear(y, TARGET))
    return scored(logits, example["tgt"])


def input_feeding(w: Weights, example: Example) -> Result:
    memory = w["encoder"].bidirectional(nn.LSTM, w["src_embed"].embed(example["src"], SOURCE), 2)
    h = torch.tanh(w["bridge"].linear(memory.mean(0), HIDDEN))
    c, feed, logits = torch.zeros_like(h), torch.zeros_like(h), []
    for x in w["tgt_embed"].embed(shifted(example["tgt"]), TARGET):
        h, c = w["cell"].lstm(torch.cat([x, feed]), h, c)
        context = general(w["attention"], h, memory) @ memory
        feed = torch.tanh(w["mix"].linear(torch.cat([context, h]), HIDDEN))
        logits.append(w["out"].linear(feed, TARGET))
    return scored(logits, example["tgt"])


def pointer_generator(w: Weights, example: Example) -> Result:
    memory = w["encoder"].bidirectional(nn.GRU, w["embed"].embed(example["src"], SOURCE))
    h = torch.tanh(w["bridge"].linear(memory.mean(0), HIDDEN))
    coverage, penalty, logits = torch.zeros_like(memory[:, 0]), memory.new_zeros(()), []
    for x in w["embed"].embed(shifted(example["tgt"]), SOURCE):
        h = w["cell"].gru(x, h)
        covered = torch.outer(coverage, w["attention"]("covered", HIDDEN))
        weight = additive(w["attention"], h, memory, HIDDEN, covered)
        penalty = penalty + torch.minimum(weight, coverage).sum()
        coverage, state = coverage + weight, torch.cat([h, weight @ memory])
        generated = w["out"].linear(torch.tanh(w["mix"].linear(state, HIDDEN)), SOURCE).softmax(0)
        share = torch.sigmoid(w["switch"].linear(torch.cat([state, x]), 1))
        mixture = (share * generated).index_add(0, example["src"], (1 - share) * weight)
        logits.append(mixture.log())
    loss, stacked = scored(logits, example["tgt"])
    return loss + penalty, stacked


def weigh(w: Weights, score: str, h: Tensor, memory: Tensor, seen: Tensor) -> Tensor:
    if score == "concat":
        return concatenated(w, h, memory, UNITS)
    if score == "general":
        return general(w, h, memory)
    if score in ("dot", "scaled_dot"):
        return (memory @ h / (1 if score == "dot" else math.sqrt(HIDDEN))).softmax(0)
    if score == "location_aware":
        filtered = F.conv1d(seen[None], w["filters"]("weight", 2, 3)[:, None], padding=1).T
        return additive(w, h, memory, UNITS, w["location"].linear(filtered, UNITS, bias=False))
    if score == "coverage":
        return additive(w, h, memory, UNITS, torch.outer(seen, w("covered", UNITS)))
    return additive(w, h, memory, UNITS)


def scores(w: Weights, example: Example, score: str) -> Result:
    words = w["src_embed"].embed(example["src"], SOURCE)
    memory = w["encoder"]["cell"].run(nn.GRU(EMBED, HIDDEN), words, rename=first_level)[0]
    h, seen, penalty, logits = memory[-1], torch.zeros_like(memory[:, 0]), memory.new_zeros(()), []
    for x in w["tgt_embed"].embed(shifted(example["tgt"]), TARGET):
        if score == "multi_head":
            context = multi_head(w["attention"], h[None], memory)[0]
        else:
            weight = weigh(w["attention"], score, h, memory, seen)
            context = weight @ memory
            if score == "coverage":
                penalty = penalty + 0.5 * torch.minimum(weight, seen).sum()
            seen = seen + weight if score == "coverage" else weight
        h = w["cell"].gru(torch.cat([context, x]), h)
        logits.append(w["out"].linear(h, TARGET))
    loss, stacked = scored(logits, example["tgt"])
    return loss + penalty, stacked


def sinusoids(count: int) -> Tensor:
    angles = torch.outer(
        torch.arange(count), 10000 ** (-torch.arange(0, WIDTH, 2).double() / WIDTH)
    )
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)


def placed(w: Weights, ids: Tensor, vocabulary: int) -> Tensor:
    return w.embed(ids, vocabulary, WIDTH) * math.sqrt(WIDTH) + sinusoids(len(ids))


def blocks(w: Weights, x: Tensor, depth: int, causal: bool, memory: Tensor | None = None) -> Tensor:
    for block in (w[str(level)] for level in range(depth)):
        normed = block["attention_norm"].norm(x)
        x = x + multi_head(block["attention"], normed, normed, causal)
        if memory is not None:
            x = x + multi_head(block["source"], block["source_norm"].norm(x), memory)
        hidden = block["feed"]["expand"].linear(block["feed_norm"].norm(x), UNITS).relu()
        x = x + block["feed"]["contract"].linear(hidden, WIDTH)
    return x


def transformer(w: Weights, example: Example, depth: int, tied: bool) -> Result:
    x = blocks(w["encoder"], placed(w["src_embed"], example["src"], SOURCE), depth, False)
    y = placed(w["tgt_embed"], shifted(example["tgt"]), TARGET)
    y = w["decoder_norm"].norm(blocks(w["decoder"], y, depth, True, w["encoder_norm"].norm(x)))
    logits = w["tgt_embed"].linear(y, TARGET, bias=False) if tied else w["out"].linear(y, TARGET)
    return scored(logits, example["tgt"], 0.1)


def language_model(w: Weights, example: Example) -> Result:
    x = blocks(w["blocks"], placed(w["embed"], shifted(example["text"]), SOURCE), 2, True)
    return scored(w["embed"].linear(w["norm"].norm(x), SOURCE, bias=False), example["text"])


def classifier(w: Weights, example: Example) -> Result:
    states = w["encoder"].bidirectional(nn.GRU, w["embed"].embed(example["text"], SOURCE))
    score = torch.tanh(w["attention"]["key"].linear(states, HIDDEN)) @ w["attention"]("v", HIDDEN)
    return scored(w["out"].linear(score.softmax(0) @ states, LABELS), example["label"])


def tagger(w: Weights, example: Example) -> Result:
    states = w["encoder"].bidirectional(nn.LSTM, w["embed"].embed(example["text"], SOURCE))
    context = general(w["attention"], states, states) @ states
    return scored(w["out"].linear(torch.cat([states, context], 1), LABELS), example["tags"])


def multiplicative_lstm(w: Weights, example: Example) -> Result:
    cell, logits = w["cell"], []
    h = c = torch.zeros(HIDDEN, dtype=torch.float64)
    for x in w["embed"].embed(shifted(example["text"]), SOURCE):
        m = cell["from_x"].linear(x, HIDDEN, False) * cell["from_h"].linear(h, HIDDEN, False)
        i, f, g, o = cell["gates"].linear(torch.cat([x, m]), 4 * HIDDEN).chunk(4)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        logits.append(w["out"].linear(h, SOURCE))
    return scored(logits, example["text"])


def attentive_reader(w: Weights, example: Example) -> Result:
    document, question = (
        w[f"read_{part}"].bidirectional(nn.LSTM, w["embed"].embed(example[part], SOURCE))
        for part in ("document", "question")
    )
    u = torch.cat([question[-1, :HIDDEN], question[0, HIDDEN:]])
    r = additive(w["attention"], u, document, HIDDEN) @ document
    joint = torch.tanh(w["joint"].linear(torch.cat([r, u]), HIDDEN))
    return scored(w["out"].linear(joint, LABELS, bias=False), example["answer"])


def crf(w: Weights, example: Example) -> Result:
    """Scores every path, so as not to repeat the spec's forward algorithm."""
    states = w["encoder"].bidirectional(nn.LSTM, w["embed"].embed(example["text"], SOURCE))
    emission, count = w["out"].linear(states, LABELS), len(states)

    def total(paths: Tensor) -> Tensor:
        moves = w("transition", LABELS, LABELS)[paths[:, :-1], paths[:, 1:]].sum(1)
        ends = w("start", LABELS)[paths[:, 0]] + w("stop", LABELS)[paths[:, -1]]
        return emission[torch.arange(count), paths].sum(1) + moves + ends

    every_path = torch.cartesian_prod(*[torch.arange(LABELS)] * count).reshape(-1, count)
    return total(every_path).logsumexp(0) - total(example["tags"][None])[0], None


def activations(_: Weights, example: Example) -> Result:
    x = example["x"]
    smooth = F.gelu(x) * F.silu(x) + F.softplus(30 * x) / 30 + F.logsigmoid(x) + F.elu(x, 0.5)
    kinked = x.relu() + F.leaky_relu(x, 0.2) + x.clamp(-0.5, 0.25) + x.abs() ** 1.5
    y = (smooth + kinked).log_softmax(1) * sinusoids(len(x))
    return y.sum(), y


def layers(w: Weights, example: Example) -> Result:
    project = w["conv"]["project"]
    kernel = project("weight", 4, 3 * WIDTH).view(4, 3, WIDTH).transpose(1, 2)
    y = F.conv1d(example["x"].T, kernel, project("bias", 4), padding=1).T
    y = F.rms_norm(y, [4], w["norm"]("weight", 4), 1e-6)
    g = w["gru"].run(nn.GRU(4, 3, bias=False), y, rename=first_level)[0]
    h = w["lstm"].run(nn.LSTM(4, 3, bias=False), y, rename=first_level)[0]
    return g.sum() + h.sum(), torch.cat([g, h], 1)


# For each input: its length's name ("" for one id), and its vocabulary's size (0 for floats).
Inputs = dict[str, tuple[str, int]]
PAIR: Inputs = {"src": ("S", SOURCE), "tgt": ("T", TARGET)}
TEXT: Inputs = {"text": ("S", SOURCE)}
TAGGED: Inputs = TEXT | {"tags": ("S", LABELS)}
JOINT: Inputs = {"src": ("S", SOURCE), "tgt": ("T", SOURCE)}
READING: Inputs = {"document": ("S", SOURCE), "question": ("T", SOURCE), "answer": ("", LABELS)}
FLOATS: Inputs = {"x": ("S", 0)}
SPECS = "tests/models/specs"
SCORES = "additive concat dot scaled_dot general multi_head location_aware coverage"


@dataclass
class Case:
    name: str
    model: Callable[[Weights, Example], Result]
    inputs: Inputs
    spec: str = ""  # By default, the model of the same name.
    settings: dict[str, str] = field(default_factory=dict)  # `fn` names the entry.


def cases() -> list[Case]:
    heads = {"Heads": str(HEADS)}
    forced = {"teacher_forcing": "1"}
    untied = partial(transformer, depth=1, tied=False)
    return [
        Case("bahdanau_gru", partial(bahdanau, stateless=False), PAIR),
        Case("bahdanau_gru_stateless", partial(bahdanau, stateless=True), PAIR),
        Case("plain_lstm", partial(lstm_translator, attention="none"), PAIR),
        Case("luong_dot", partial(lstm_translator, attention="dot"), PAIR),
        Case("concat_lstm", partial(lstm_translator, attention="concat"), PAIR, settings=forced),
        Case("luong_input_feeding", input_feeding, PAIR),
        Case("pointer_generator", pointer_generator, JOINT),
        Case("transformer", partial(transformer, depth=3, tied=True), PAIR, settings=heads),
        Case("transformer_untied", untied, PAIR, "models/transformer", heads | {"tied": "false"}),
        Case("language_model", language_model, TEXT, settings=heads),
        Case("classifier", classifier, TEXT | {"label": ("", LABELS)}),
        Case("tagger", tagger, TAGGED),
        Case("multiplicative_lstm", multiplicative_lstm, TEXT, f"{SPECS}/multiplicative_lstm"),
        Case("attentive_reader", attentive_reader, READING, f"{SPECS}/attentive_reader"),
        Case("crf", crf, TAGGED, f"{SPECS}/crf"),
        Case("activations", activations, FLOATS, f"{SPECS}/functions", {"fn": "activations"}),
        Case("layers", layers, FLOATS, f"{SPECS}/functions", {"fn": "layers"}),
    ] + [
        Case(
            f"score_{name}", partial(scores, score=name), PAIR, f"{SPECS}/scores", {"score": str(i)}
        )
        for i, name in enumerate(SCORES.split())
    ]


def make_inputs(inputs: Inputs) -> dict[str, Tensor]:
    """The padding holds real values, so that reading it changes the answer."""
    batch = {}
    for name, (length, vocabulary) in inputs.items():
        shape = [len(LENGTHS["S"])] + ([max(LENGTHS[length])] if length else [])
        floats = torch.randn(*shape, WIDTH).double().requires_grad_()
        batch[name] = torch.randint(vocabulary, shape) if vocabulary else floats
    return batch


def write(case: Case, folder: Path) -> None:
    torch.manual_seed(0)
    batch = make_inputs(case.inputs)
    store: dict[str, Tensor] = {}
    results = []
    for row in range(len(LENGTHS["S"])):
        example = {
            name: batch[name][row, : LENGTHS[length][row]] if length else batch[name][row]
            for name, (length, _) in case.inputs.items()
        }
        results.append(case.model(Weights(store), example))
    loss = torch.stack([loss for loss, _ in results]).sum()
    learned = store | {name: x for name, x in batch.items() if x.requires_grad}
    gradients = torch.autograd.grad(loss, list(learned.values()))

    tensors = {f"weight.{name}": x for name, x in store.items()}
    tensors |= {f"input.{name}": x for name, x in batch.items()}
    tensors |= {
        f"length.{name}": torch.tensor(LENGTHS[n]) for name, (n, _) in case.inputs.items() if n
    }
    tensors |= {f"output.grad.{name}": g for name, g in zip(learned, gradients, strict=True)}
    tensors["output.loss"] = loss
    if values := [value for _, value in results if value is not None]:
        name = "output.result" if "fn" in case.settings else "output.logits"
        tensors[name] = nn.utils.rnn.pad_sequence(values, batch_first=True)
    metadata = case.settings | {"spec": f"{case.spec or f'models/{case.name}'}.heed"}
    plain = {name: x.detach().float().contiguous() for name, x in tensors.items()}
    save_file(plain, folder / f"{case.name}.safetensors", metadata)


if __name__ == "__main__":
    for each in cases():
        write(each, Path(__file__).parent / "reference")
