"""Python on a GPU. In CI that is the stand-in."""

import ctypes
import pickle
import tempfile
import unittest
from pathlib import Path

import heed
import numpy as np
from harness import TINY, pairs
from numpy.testing import assert_allclose

DECODER = """
fn decoder(x: [T, 8], memory: [S, 16], start: [16]) {
  attention = Additive(16, 16, 16)
  cell = Gru(16 + 8, 16)
  var h = start
  for t in T {
    h = cell(concat(attention(h, memory), dropout(x[t], 0.2)), h)
    states[t] = h
  }
  return states
}
"""
LENGTHS = {"x": [3, 1], "memory": [2, 4]}
SIZES = {"Source": 9, "Target": 9}
BATCH = [[4, 5, 6, 3], [7, 3]], [[5, 3], [8, 4, 3]]


def floats():
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(np.float32) for shape in ((2, 4, 8), (2, 5, 16), (2, 16))]


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code_and_bits", ctypes.c_uint8 * 2),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


class OnGpu:
    """Another library's array, which is still being copied on that library's own stream."""

    def __init__(self, array):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.context, self.stream, self.event, pinned, data = (ctypes.c_void_p() for _ in range(5))
        size = ctypes.c_size_t(array.nbytes)
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), 0)
        self.call("cuCtxSetCurrent", self.context)
        self.call("cuStreamCreate", ctypes.byref(self.stream), 1)
        self.call("cuEventCreate", ctypes.byref(self.event), 0)
        self.call("cuMemAlloc_v2", ctypes.byref(data), size)
        self.call("cuMemHostAlloc", ctypes.byref(pinned), size, 0)
        ctypes.memmove(pinned, array.tobytes(), array.nbytes)
        self.call("cuMemcpyHtoDAsync_v2", data, pinned, size, self.stream)
        self.shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        kind = {"i": 0, "f": 2}[array.dtype.kind], 8 * array.itemsize
        self.tensor = DLTensor(data, (2, 0), array.ndim, kind, 1, ctypes.addressof(self.shape))

    def call(self, name, *arguments):
        if status := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"{name} gave {status}")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None):
        if stream is not None:
            self.call("cuEventRecord", self.event, self.stream)
            self.call("cuStreamWaitEvent", ctypes.c_void_p(stream), self.event, 0)
        make = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
        return make(("PyCapsule_New", ctypes.pythonapi))(
            ctypes.byref(self.tensor), b"dltensor", None
        )


class Models(unittest.TestCase):
    def both(self, spec, **options):
        return [heed.compile(spec, device=device, **options) for device in ("cpu", "cuda")]

    def assert_same(self, got, wanted):
        self.assertEqual(got.keys(), wanted.keys())
        for name in wanted:
            assert_allclose(got[name], wanted[name], rtol=1e-3, atol=1e-5, err_msg=name)

    def test_arrays_on_the_host_or_on_the_gpu_give_the_processors_results(self):
        host, gpu = self.both(DECODER, fn="decoder")
        options = {"lengths": LENGTHS, "grad": True, "dropout_seed": 3}
        wanted = host.run(*floats(), **options)
        backwards = [np.ascontiguousarray(x[::-1])[::-1] for x in floats()]
        on_gpu = list(map(OnGpu, floats()))
        wide = [OnGpu(x.astype(np.float64)) for x in floats()]
        for inputs in (floats(), backwards, on_gpu, on_gpu, wide):
            self.assert_same(gpu.run(*inputs, **options), wanted)
        options["lengths"] = {name: OnGpu(np.array(each)) for name, each in LENGTHS.items()}
        self.assert_same(gpu.run(*on_gpu, **options), wanted)

    def test_an_array_on_a_gpu_is_refused_by_the_processor(self):
        with self.assertRaisesRegex(heed.UserError, "`memory` is on cuda:0"):
            x, memory, start = floats()
            heed.compile(DECODER, fn="decoder")(x, OnGpu(memory), start)

    def test_a_trainer_takes_the_processors_steps_and_its_state_comes_back(self):
        host, gpu = self.both(TINY, set=SIZES, precision="f32")
        trainers = [heed.Trainer(model, lr=0.01) for model in (host, gpu)]
        for _ in range(3):
            assert_allclose(*(trainer.step(*BATCH) for trainer in trainers), rtol=1e-4)
        self.assert_same(gpu.state_dict(), host.state_dict())
        self.assertEqual(gpu.predict(BATCH[0], beam=2), host.predict(BATCH[0], beam=2))

        copy = pickle.loads(pickle.dumps(gpu))
        resumed = heed.Trainer(copy, lr=0.01)
        resumed.load_state_dict(trainers[1].state_dict())
        for _ in range(2):
            self.assertEqual(resumed.step(*BATCH), trainers[1].step(*BATCH))
        with tempfile.TemporaryDirectory() as folder:
            gpu.save(Path(folder, "w.safetensors"))
            host.load_state_dict(Path(folder, "w.safetensors"))
        self.assert_same(host.state_dict(), copy.state_dict())

    def test_text_is_trained_on_and_translated(self):
        with tempfile.TemporaryDirectory() as folder:
            options = {"tokens": "word", "steps": 3, "batch": 8, "precision": "f32"}
            trained = heed.train(TINY, pairs(40), out=folder, device="cuda", **options)
            host = heed.load(folder, precision="f32")
            self.assertEqual(trained.translate(["a b", "c"]), host.translate(["a b", "c"]))
