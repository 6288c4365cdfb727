"""A child may be forked while other threads are within Heed's calls."""

import os
import signal
import threading
import unittest

import heed
import numpy as np
from harness import PATIENCE, SANITIZED, TINY, Case, pairs


@unittest.skipIf(SANITIZED, "a sanitizer loses track of threads at a fork")
class Fork(Case):
    def test_the_child_can_call_what_another_thread_was_calling(self):
        text = "fn f(q: [8], m: [S, 8]) { return softmax(m @ q) @ m }"
        pool = heed.compile(text, fn="f", threads=2)
        q, m = np.ones((64, 8), "f"), np.ones((64, 4000, 8), "f")
        trained = heed.train(TINY, pairs(60), self.folder / "run", steps=60, lr=0.05, verbose=False)
        calls = [lambda: pool(q, m).sum(), lambda: trained.score(pairs(200))]
        wanted = [call() for call in calls]
        stop = threading.Event()

        def repeat(call):
            while not stop.is_set():
                call()

        for call in calls * 2:
            thread = threading.Thread(target=repeat, args=[call])
            thread.start()
            self.addCleanup(thread.join)
            self.addCleanup(stop.set)
        for _ in range(10):
            if not (child := os.fork()):
                signal.alarm(PATIENCE // 10)
                os._exit([call() for call in calls] != wanted)
            self.assertEqual(os.waitpid(child, 0)[1], 0)
