"""Heed's modules within PyTorch, against the same equations written in PyTorch."""

import copy
import gc
import io
import os
import pickle
import tempfile
import unittest
from pathlib import Path

import heed
import numpy as np
from harness import SANITIZED, TINY

try:
    import torch
    from torch import nn
    from torch.nn.utils import prune
    from torch.testing import assert_close
    from torch.utils.checkpoint import checkpoint
except ModuleNotFoundError:
    raise unittest.SkipTest("PyTorch is not installed") from None

DECODER = """
axis Embed = 3
axis Hidden = 4
const drop = 0

fn decoder(x: [T, Embed], memory: [S, Hidden], start: [Hidden]) {
  attention = Additive(Hidden, Hidden, Hidden)
  cell = Gru(Hidden + Embed, Hidden)
  var h = start
  for t in T {
    h = cell(concat(attention(h, memory), dropout(x[t], drop)), h)
    states[t] = h
  }
  return states
}
"""
LENGTHS = {"x": [3, 1], "memory": [2, 4]}


def small(*lines):
    return heed.torch.module("\n".join(["fn f(x: [2]) {", *lines, "}"]), fn="f")


class Eager(nn.Module):
    """One example at a time, so that it has no masks to get wrong."""

    def __init__(self):
        super().__init__()
        self.attention = nn.Module()
        self.attention.query, self.attention.key = nn.Linear(4, 4), nn.Linear(4, 4)
        self.attention.v = nn.Parameter(torch.randn(4))
        self.cell = nn.GRUCell(7, 4)

    def forward(self, x, memory, start, lengths):
        a, states = self.attention, torch.zeros(*x.shape[:2], 4)
        for b, h in enumerate(start):
            seen = memory[b, : lengths["memory"][b]]
            for t in range(lengths["x"][b]):
                weight = (torch.tanh(a.query(h) + a.key(seen)) @ a.v).softmax(0)
                states[b, t] = h = self.cell(torch.cat([weight @ seen, x[b, t]]), h)
        return states


class Modules(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.eager, self.fused = Eager(), heed.torch.module(DECODER, fn="decoder")
        self.fused.load_state_dict(self.eager.state_dict())
        self.inputs = [torch.randn(s, requires_grad=True) for s in ((2, 4, 3), (2, 5, 4), (2, 4))]

    def gradients(self, module, loss):
        named = dict(enumerate(self.inputs)) | dict(module.named_parameters())
        named = {name: tensor for name, tensor in named.items() if tensor.requires_grad}
        return dict(zip(named, torch.autograd.grad(loss, list(named.values())), strict=True))

    def agree(self, loss_of):
        """`loss_of` takes either module."""
        losses = [loss_of(module) for module in (self.fused, self.eager)]
        assert_close(*losses)
        assert_close(*map(self.gradients, (self.fused, self.eager), losses))

    def test_values_and_gradients_are_pytorchs(self):
        assert_close(self.fused(*self.inputs, lengths=LENGTHS), self.eager(*self.inputs, LENGTHS))
        self.agree(lambda m: m(*self.inputs, lengths=LENGTHS).sin().sum())
        self.agree(lambda m: m(*self.inputs, lengths=LENGTHS).sum())
        self.agree(lambda m: m(*self.inputs, lengths=LENGTHS).transpose(0, 2).cumsum(0).norm())

    @unittest.skipIf(SANITIZED, "a sanitizer cannot see OpenMP's barriers")
    def test_pytorchs_threads_are_borrowed_and_change_nothing(self):
        self.addCleanup(torch.set_num_threads, torch.get_num_threads())
        self.inputs = [x.detach().repeat_interleave(200, 0).requires_grad_() for x in self.inputs]
        results = []
        for threads in (1, 3):
            torch.set_num_threads(threads)
            torch.ones(1 << 20).sin()
            before = len(os.listdir("/proc/self/task"))
            results.append(self.gradients(self.fused, self.fused(*self.inputs).square().sum()))
            self.assertLessEqual(len(os.listdir("/proc/self/task")), before)
        assert_close(*results, atol=0, rtol=0)

    def test_gradcheck(self):
        # It changes its inputs in place, behind autograd's back, and the parameters are among them.
        def call(*_):
            return self.fused(*self.inputs, lengths=LENGTHS)

        with self.assertWarnsRegex(UserWarning, "double precision"):
            everything = (*self.inputs, *self.fused.parameters())
            self.assertTrue(torch.autograd.gradcheck(call, everything, eps=1e-2, atol=1e-4))

    def test_calls_pile_up_before_the_backward_pass(self):
        def loss(module):
            x, memory, h = self.inputs
            for _ in range(3):
                h = module(x, memory, h, lengths=LENGTHS)[:, 0]
            return h.square().sum()

        self.agree(loss)

    def test_other_parameters_may_come_between_forward_and_backward(self):
        def loss(module):
            first = module(*self.inputs, lengths=LENGTHS)
            own = module.cell._parameters["weight_hh"]
            module.cell._parameters["weight_hh"] = own * 2
            second = module(*self.inputs, lengths=LENGTHS)
            module.cell._parameters["weight_hh"] = own
            return (first * second).sum()

        self.agree(loss)

    def test_only_what_is_wanted_is_differentiated(self):
        self.inputs[0].requires_grad_(False)
        for module in (self.fused, self.eager):
            module.cell.weight_hh.requires_grad_(False)
        self.agree(lambda m: m(*self.inputs, lengths=LENGTHS).square().sum())
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                got = self.fused(*self.inputs, lengths=LENGTHS)
                assert_close(got, self.eager(*self.inputs, LENGTHS))
                self.assertFalse(got.requires_grad)

    def test_an_optimiser_trains_both_alike(self):
        for module in (self.fused, self.eager):
            optimiser = torch.optim.SGD(module.parameters(), 0.1, 0.9)
            for _ in range(5):
                optimiser.zero_grad()
                module(*self.inputs, lengths=LENGTHS).square().sum().backward()
                optimiser.step()
        assert_close(self.fused.state_dict(), self.eager.state_dict())

    def test_results_may_be_changed_in_place_but_not_what_they_came_from(self):
        def loss(module):
            states = module(*self.inputs, lengths=LENGTHS)
            states += self.inputs[1][:, :4]
            return states.square().sum()

        self.agree(loss)
        for changed in (self.inputs[1], self.fused.cell.weight_hh):
            states = self.fused(*self.inputs)
            changed.detach().mul_(2)
            with self.assertRaisesRegex(RuntimeError, "inplace"):
                states.sum().backward()

    def test_a_numpy_input_may_change_before_the_backward_pass(self):
        module, x = small("param w: [2] = 1", "return w @ x"), np.ones(2, np.float32)
        y = module(x)
        x[:] = 7
        y.backward()
        self.assertEqual(module.w.grad.tolist(), [1, 1])

    def test_an_unused_output_sends_no_gradient(self):
        module = small("param w, u: [2] = 1", "return w @ x, sqrt(sum(w * u * x))")
        for used, x in ((0, [0.0, 0.0]), (0, [0.0, 0.0]), (1, [1.0, 3.0]), (0, [0.0, 0.0])):
            results = module(torch.tensor(x))
            slopes = torch.autograd.grad(results[used], [module.w, module.u], allow_unused=True)
            expected = [[0.25, 0.75]] * 2 if used else [[0, 0], None]
            self.assertEqual([None if s is None else s.tolist() for s in slopes], expected)

    def test_tapes_are_freed_as_saved_tensors_are(self):
        from heed._autograd import _TICKETS

        gc.collect()
        loss = self.fused(*self.inputs).sum()
        self.assertEqual(len(_TICKETS), 1)
        loss.backward()
        self.assertEqual(len(_TICKETS), 0)

        def offloaded(module):
            with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
                states = module(*self.inputs, lengths=LENGTHS)
            self.assertEqual(len(_TICKETS), 0)
            return states.square().sum()

        self.agree(offloaded)

    def test_pruned_weights_train(self):
        for module in (self.fused, self.eager):
            prune.l1_unstructured(module.attention.key, "weight", 0.5)
        self.test_an_optimiser_trains_both_alike()

    def test_what_cannot_be_right_is_refused(self):
        with self.assertRaisesRegex(heed.UserError, "second derivative"):
            torch.autograd.grad(self.fused(*self.inputs).sum(), self.inputs[0], create_graph=True)
        if hasattr(torch.jit, "trace"):  # PyTorch 2.16 has none.
            with self.assertRaisesRegex(heed.UserError, "traced"):
                torch.jit.trace(self.fused, tuple(self.inputs), check_trace=False)

    def test_a_saved_module_holds_its_imports(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "part.heed").write_text("fn g(x) { return 2 * x }")
            Path(folder, "f.heed").write_text('import "part.heed"\nfn f(x: [1]) { return g(x) }')
            saved = pickle.dumps(heed.torch.module(Path(folder, "f.heed"), fn="f"))
        self.assertEqual(pickle.loads(saved)(torch.ones(1)).item(), 2)

    def test_dropout_follows_the_mode_and_pytorchs_seed(self):
        module = heed.torch.module(DECODER, fn="decoder", set={"drop": 0.5})
        module.load_state_dict(self.eager.state_dict())

        def seeded(call):
            torch.manual_seed(1)
            return self.gradients(module, call(*self.inputs).square().sum())

        self.assertFalse(torch.equal(module(*self.inputs), module(*self.inputs)))
        assert_close(seeded(module), seeded(lambda *x: checkpoint(module, *x, use_reentrant=False)))
        assert_close(module.eval()(*self.inputs), self.fused(*self.inputs))

    def test_watched_values_carry_gradients(self):
        spec = "fn f(x: [S]) {\n  watch weight = softmax(x)\n  return sum(s) weight[s] * x[s]\n}"
        x = torch.randn(4, requires_grad=True)
        mixed, weight = heed.torch.module(spec, fn="f", outputs=["result", "watch.weight"])(x)
        assert_close((mixed, weight), (x.softmax(0) @ x, x.softmax(0)))
        assert_close(torch.autograd.grad(weight[1], x), torch.autograd.grad(x.softmax(0)[1], x))

    def test_a_models_loss_is_the_cross_entropy_of_its_logits(self):
        sizes = {"Source": 9, "Target": 9, "drop": 0}
        whole = heed.torch.module(TINY, set=sizes)
        part = heed.torch.module(TINY, set=sizes, outputs="logits", weights=whole.state_dict())
        src, tgt = torch.tensor([[4, 5, 3], [6, 3, 0]]), torch.tensor([[3, 0], [8, 3]])
        lengths = {"src": (src != 0).sum(1), "tgt": (tgt != 0).sum(1)}
        logits = part(src, tgt, lengths=lengths).transpose(1, 2)
        losses = (
            whole(src, tgt, lengths=lengths) / 3,
            nn.CrossEntropyLoss(ignore_index=0)(logits, tgt),
        )
        assert_close(*losses)
        self.inputs = []
        assert_close(*map(self.gradients, (whole, part), losses))

    def test_other_float_types_and_autocast(self):
        expected = self.fused(*self.inputs)
        with torch.autocast("cpu", torch.bfloat16):
            rounded = [x.bfloat16() for x in self.inputs]
            states = self.fused(*rounded)
        assert_close(states, expected, atol=3e-2, rtol=0)
        self.assertEqual(torch.autograd.grad(states.sum(), rounded[1])[0].dtype, torch.bfloat16)
        doubled = copy.deepcopy(self.fused).double()
        assert_close(doubled(*(x.double() for x in self.inputs)).float(), expected)

    def test_it_is_copied_and_saved_as_any_module(self):
        file = io.BytesIO()
        torch.save(nn.ModuleList([self.fused]), file)
        file.seek(0)
        copies = [torch.load(file, weights_only=False)[0], copy.deepcopy(self.fused)]
        expected = self.fused(*self.inputs)
        nn.init.zeros_(self.fused.cell.weight_hh)
        for each in copies:
            assert_close(each(*self.inputs), expected)
        self.assertFalse(torch.equal(self.fused(*self.inputs), expected))

    def test_names_that_a_module_has_already(self):
        spec = "fn f(x: [S, 2]) {\n  type = Bidirectional(GruEncoder, 2, 2)\n  return type(x)\n}"
        module, gru = heed.torch.module(spec, fn="f"), nn.GRU(2, 2, bidirectional=True)
        state = {
            f"type.{'backward' if 'reverse' in name else 'forward'}.cell.{name.split('_l0')[0]}": w
            for name, w in gru.state_dict().items()
        }
        module.load_state_dict(state)
        x = torch.randn(3, 2)
        assert_close(module(x), gru(x)[0])

    def test_weights_go_to_and_from_a_numpy_model(self):
        model = heed.compile(DECODER, fn="decoder", weights=self.eager.state_dict())
        expected = self.eager(*self.inputs, LENGTHS)
        assert_close(torch.from_numpy(model(*self.inputs, lengths=LENGTHS)), expected)
        back = heed.torch.module(model)
        assert_close(back.state_dict(), self.eager.state_dict())

    def test_a_list_cannot_silently_cut_a_gradient(self):
        x, memory, start = self.inputs
        with self.assertRaisesRegex(heed.UserError, "cannot reach `x` through a list"):
            self.fused(list(x), memory, start)

    def test_the_trainer_takes_pytorchs_steps(self):
        model = heed.compile(
            DECODER, fn="decoder", weights=self.eager.state_dict(), precision="f32"
        )
        trainer = heed.Trainer(model, optimiser="adamw", lr=0.01, clip=0.5, epsilon=1e-4)
        optimiser = torch.optim.AdamW(self.eager.parameters(), 0.01, eps=1e-4)
        for _ in range(4):
            optimiser.zero_grad()
            loss = self.eager(*self.inputs, LENGTHS).sum() / 2
            loss.backward()
            nn.utils.clip_grad_norm_(self.eager.parameters(), 0.5)
            optimiser.step()
            self.assertAlmostEqual(trainer.step(*self.inputs, lengths=LENGTHS), loss.item(), 4)
        weights = {name: torch.from_numpy(w) for name, w in model.state_dict().items()}
        assert_close(weights, dict(self.eager.state_dict()))
