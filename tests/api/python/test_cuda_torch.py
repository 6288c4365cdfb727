"""The PyTorch module on a GPU. These need a real card, and skip without one."""

import unittest

import heed
from harness import TINY
from test_cuda import DECODER, LENGTHS, SIZES, floats

try:
    import torch
except ModuleNotFoundError:
    raise unittest.SkipTest("PyTorch is not installed") from None


@unittest.skipUnless(torch.cuda.is_available(), "PyTorch has no GPU")
class Modules(unittest.TestCase):
    def results(self, module, device, loss_of):
        torch.manual_seed(1)
        inputs = [torch.tensor(x, device=device, requires_grad=True) for x in floats()]
        states = module.to(device)(*(x * 2 for x in inputs), lengths=LENGTHS)
        self.assertEqual(states.device.type, device)
        gradients = torch.autograd.grad(loss_of(states), [*inputs, *module.parameters()])
        return [each.cpu() for each in (states, *gradients)]

    def test_values_and_gradients_are_the_processors_on_any_stream(self):
        module = heed.torch.module(DECODER, fn="decoder")
        for loss_of in (torch.sum, lambda states: states.transpose(0, 2).sin().norm()):
            wanted = self.results(module, "cpu", loss_of)
            for stream in [torch.cuda.default_stream(), *[torch.cuda.Stream()] * 3]:
                with torch.cuda.stream(stream):
                    torch.testing.assert_close(
                        self.results(module, "cuda", loss_of), wanted, rtol=1e-3, atol=1e-5
                    )

    def test_it_waits_for_the_callers_stream(self):
        module = heed.torch.module("fn f(x: [2]) { return 2 * x }", fn="f")
        module(torch.zeros(1, 2, device="cuda"))
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.zeros(1, 2, device="cuda")
            torch.cuda._sleep(100_000_000)
            self.assertEqual(module(x + 1).tolist(), [[2, 2]])

    def test_a_model_trains_under_autocast_and_frees_its_tapes(self):
        module = heed.torch.module(TINY, set=SIZES, outputs=["loss", "logits"]).cuda()
        ids = [torch.tensor(x, device="cuda") for x in ([[4, 5, 3]], [[6, 3]])]
        adam, losses, held = torch.optim.Adam(module.parameters(), 0.03), [], []
        for _ in range(20):
            with torch.autocast("cuda", torch.bfloat16):
                loss = module(*ids)[0]
            loss.backward()
            adam.step()
            adam.zero_grad()
            losses.append(loss.item())
            held.append(torch.cuda.memory_allocated())
        self.assertLess(losses[-1], losses[0] / 4)
        self.assertEqual(held[-1], held[5])

    def test_tensors_on_two_devices_are_refused(self):
        module = heed.torch.module(DECODER, fn="decoder")
        with self.assertRaisesRegex(heed.UserError, "is on cpu, but `x` is on cuda:0"):
            module(*(torch.tensor(x, device="cuda") for x in floats()))
