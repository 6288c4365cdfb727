"""Builds tests/api/c/translate.c, and holds its answers to the command line's."""

import os
import subprocess

from harness import PATIENCE, ROOT, SANITIZED, Case, json_lines, lines, pairs

CLIENT = ROOT / "tests/api/c/translate.c"
SANITIZE = [f"-fsanitize={os.environ['HEED_SANITIZE']}"] if SANITIZED else []
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-pthread", *SANITIZE]
CC = [os.environ.get("CC", "cc"), "-std=c99", "-D_POSIX_C_SOURCE=200809L", *STRICT]

# With an empty line, an unknown word, an accent that is not composed, and a line that is too long.
TEXT = lines([source for source, _ in pairs(20, seed=1)] + ["", "a zz b", "e\u0301 a", "a " * 9000])


class ClientCase(Case):
    @classmethod
    def execute(cls, *words, stdin=b"", code=0, **variables):
        done = subprocess.run(
            [str(word) for word in words],
            cwd=cls.folder,
            env=os.environ | variables,
            input=stdin,
            capture_output=True,
            timeout=PATIENCE,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        if done.returncode != code:
            raise AssertionError(f"{done.args} exited with {done.returncode}:\n{done.stderr}")
        return done

    def assert_agrees(self, client, command, options=(), text=TEXT):
        """`client` and `command` are words that load the same model. Scores must be equal too."""
        found = self.execute(*client, "--", *options, stdin=text.encode())
        flags = [f"--{option}" for option in options]
        wanted = self.heed(command, "--json", flags, stdin=text, code=2 * (text is TEXT))
        self.assertEqual(found.stderr, wanted.stderr.partition("error: ")[0])
        rows = found.stdout.split("\n")[:-1]
        for row, answer in zip(rows, json_lines(wanted.stdout), strict=True):
            cells = row.split("\t")
            ranks = answer.get("n_best") or [answer]
            self.assertEqual(cells[0::3], [rank["text"] for rank in ranks])
            for first, key in [(1, "score"), (2, "log_probability")]:
                scores = [rank.get(key, 0) for rank in ranks]
                self.assertEqual([float(cell) for cell in cells[first::3]], scores)
        self.assertTrue(any(row.split("\t")[0] for row in rows), "every answer is empty")
        return found
