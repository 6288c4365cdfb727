"""Runs the heed binary in a scratch folder, and makes and reads the files that it uses."""

import contextlib
import json
import math
import os
import pty
import random
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEED = os.environ.get("HEED", str(ROOT / "build/bin/heed"))
MODELS = ROOT / "models"
SHARED = ROOT / os.environ["HEED_SHARED"] if os.environ.get("HEED_SHARED") else None
SANITIZED = bool(os.environ.get("HEED_SANITIZE"))
PATIENCE = 300  # Seconds after which a command is taken to hang.

needs_shared = unittest.skipUnless(SHARED and SHARED.is_dir(), "HEED_SHARED names no folder")

# The smallest model that has dropout and attention, so that it compiles in a moment.
TINY = """\
axis Width = 16
vocab Source, Target
const drop = 0.1
const forced = 1

model Tiny(src: [S] of Source, tgt: [T] of Target) {
  src_embed = Embedding(Source, Width)
  tgt_embed = Embedding(Target, Width)
  attention = Dot(Width)
  out = Linear(Width, Target)

  memory[s] = dropout(src_embed(src[s]), drop)
  generate tgt from previous forcing forced {
    x = tgt_embed(previous)
    emit out(tanh(x + attention(x, memory)))
  }
}
"""

FORMATS = {"F32": "f", "F64": "d", "I64": "q", "I32": "i"}


def read_tensors(path):
    """Returns {name: (shape, values)}, and the metadata."""
    data = Path(path).read_bytes()
    size = int.from_bytes(data[:8], "little")
    header, body = json.loads(data[8 : 8 + size]), data[8 + size :]
    metadata = header.pop("__metadata__", {})
    tensors = {
        name: (
            entry["shape"],
            memoryview(body[slice(*entry["data_offsets"])]).cast(FORMATS[entry["dtype"]]).tolist(),
        )
        for name, entry in header.items()
    }
    return tensors, metadata


def tensor_bytes(tensors):
    """A safetensors file of {name: (shape, values)}."""
    header, body = {}, b""
    for name, (shape, values) in tensors.items():
        packed = struct.pack(f"<{len(values)}f", *values)
        offsets = [len(body), len(body) + len(packed)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        body += packed
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def npy_bytes(shape, values):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {tuple(shape)}, }}\n".encode()
    body = struct.pack(f"<{len(values)}d", *values)
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + body


def norm(values):
    return math.hypot(*values)


def pairs(count, seed=0):
    """Each source is a few letters, and its target is their capitals in reverse."""
    rng = random.Random(seed)
    sources = [rng.sample("abcdefgé", rng.randint(1, 5)) for _ in range(count)]
    return [(" ".join(words), " ".join(reversed(words)).upper()) for words in sources]


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


def tsv(rows):
    return lines("\t".join(row) for row in rows)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


class Case(unittest.TestCase):
    """The tests of a class share one folder, in which commands run."""

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.runs = 0
        cls.write("tiny.heed", TINY)
        cls.write("pairs.tsv", tsv(pairs(120)))

    @classmethod
    def write(cls, name, content):
        path = cls.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    @classmethod
    def read(cls, *names):
        return cls.folder.joinpath(*names).read_bytes()

    @classmethod
    def tensors(cls, *names):
        return read_tensors(cls.folder.joinpath(*names))[0]

    @classmethod
    def command(cls, arguments):
        """A string is split at spaces; a path, or each item of a list, is one word."""
        words = [HEED]
        for argument in arguments:
            if isinstance(argument, str):
                words += argument.split()
            else:
                words += argument if isinstance(argument, list) else [str(argument)]
        return words

    @classmethod
    def heed(cls, *arguments, stdin="", code=0, **options):
        done = subprocess.run(
            cls.command(arguments),
            cwd=cls.folder,
            input=stdin if isinstance(stdin, bytes) else stdin.encode(),
            capture_output=True,
            timeout=PATIENCE,
            **options,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
        if done.returncode != code:
            raise AssertionError(f"{done.args} exited with {done.returncode}:\n{done.stderr}")
        return done

    def start(self, *arguments, **options):
        options.setdefault("stdout", subprocess.DEVNULL)
        options.setdefault("stderr", subprocess.DEVNULL)
        process = self.enterContext(
            subprocess.Popen(self.command(arguments), cwd=self.folder, **options)
        )
        self.addCleanup(process.kill)
        return process

    def on_terminal(self, stream, *arguments):
        """What the command writes to a terminal that is its "stdout" or "stderr"."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.start(*arguments, **{stream: theirs})
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # Reading fails once the command has gone.
            while chunk := os.read(ours, 4096):
                shown += chunk
        self.assertEqual(process.wait(), 0)
        return shown

    def wait_until(self, condition, process):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertIsNone(process.poll(), "the process ended early")
            self.assertLess(time.monotonic(), deadline, "the process hangs")
            time.sleep(0.002)

    def refuses(self, message, *arguments, **options):
        """The command is the user's mistake, and says so with these words."""
        done = self.heed(*arguments, code=2, **options)
        self.assertIn(message, done.stderr)
        self.assertEqual(done.stdout, "")

    @classmethod
    def training(cls, *flags, spec="tiny.heed", data="pairs.tsv", tokens="word", out=None):
        """The arguments of a training run, by default into a new folder; and that folder."""
        cls.runs += 1
        out = out or f"run{cls.runs}"
        kind = f"--tokens {tokens}" if tokens else ""
        return ["train", spec, "--train", data, kind, "--threads 1 --json --out", out, *flags], out

    @classmethod
    def train(cls, *flags, code=0, **choices):
        arguments, out = cls.training(*flags, **choices)
        done = cls.heed(*arguments, code=code)
        done.out, done.reports = out, json_lines(done.stdout)
        return done

    def refuses_training(self, message, *flags, **choices):
        arguments, out = self.training(*flags, **choices)
        existed = (self.folder / out).exists()
        self.refuses(message, *arguments)
        self.assertEqual((self.folder / out).exists(), existed)

    def model(self, run):
        return self.read(run.out, "model.safetensors")
