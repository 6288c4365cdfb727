"""Presses Tab in the real shells, and reads back what the line became."""

import os
import pty
import re
import select
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import HEED, PATIENCE, Case

# What is typed, and what one Tab makes of it.
CASES = {
    "heed gradc": "heed gradcheck",
    "heed --ver": "heed --version",
    "heed train --plateau-f": "heed train --plateau-factor",
    "heed train transf": "heed train transformer",
    "heed train --json --lr 1 poi": "heed train --json --lr 1 pointer_generator",
    "heed train tin": "heed train tiny.heed",
    "heed train tiny.heed transf": "heed train tiny.heed transf",
    "heed train x --train a pai": "heed train x --train a pairs.tsv",
    "heed train x --train two": r"heed train x --train two\ words.txt",
    "heed train x --vocab Source=pai": "heed train x --vocab Source=pairs.tsv",
    "heed train x --set A=1 --schedule inv": "heed train x --set A=1 --schedule inverse-sqrt",
    "heed train x --precision=bf": "heed train x --precision=bf16",
    "heed train x --tokens char,wo": "heed train x --tokens char,word",
    "heed train x --epochs pai": "heed train x --epochs pai",
    "heed translate ru": "heed translate runs/",
    "heed translate runs < pai": "heed translate runs < pairs.tsv",
    "heed ir x --after diff": "heed ir x --after differentiate",
    "heed new mine --from tag": "heed new mine --from tagger",
    "heed completion z": "heed completion zsh",
}


class Shell:
    """A mixin. In the shell that `start_up` prepares, Ctrl-T prints the line and clears it."""

    def read_until(self, terminal, pattern):
        text = ""
        while not (found := re.search(pattern, text)):
            self.assertTrue(select.select([terminal], [], [], PATIENCE)[0], text)
            text += os.read(terminal, 4096).decode(errors="replace")
        return found

    def test_tab(self):
        for name in ["runs/a/run.json", "runs.txt", "tiny.txt", "two words.txt"]:
            self.write(name, "")
        terminal, device = pty.openpty()
        self.addCleanup(os.close, terminal)
        path = f"{Path(HEED).parent}:{os.environ['PATH']}"
        shell = subprocess.Popen(
            ["setsid", "--ctty", *self.program],
            cwd=self.folder,
            env={"PATH": path, "HOME": str(self.folder), "TERM": "dumb", "LANG": "C.UTF-8"},
            **dict.fromkeys(["stdin", "stdout", "stderr"], device),
        )
        os.close(device)
        self.addCleanup(shell.wait)
        self.addCleanup(shell.kill)
        os.write(terminal, f"source {self.write('.start', self.start_up)}\n".encode())
        self.read_until(terminal, "ready> ")
        for typed, expected in CASES.items():
            with self.subTest(typed):
                os.write(terminal, f"{typed}\t\x14".encode())
                self.assertEqual(self.read_until(terminal, r"<<(.*?) ?>>")[1], expected)


BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")


@unittest.skipUnless(BASH_COMPLETION.exists(), "bash-completion is not installed")
class Bash(Shell, Case):
    program = ["bash", "--norc"]
    start_up = f"""
        source {BASH_COMPLETION}
        source <(heed completion bash)
        bind -x '"\\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='
        PS1='ready> '
    """


@unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
class Zsh(Shell, Case):
    program = ["zsh", "--no-rcs"]
    start_up = """
        autoload -U compinit && compinit -u -D
        source <(heed completion zsh)
        show() { print -r "<<$BUFFER>>"; BUFFER= }
        zle -N show && bindkey '^T' show
        PS1='ready> '
    """


@unittest.skipUnless(shutil.which("fish"), "fish is not installed")
class Fish(Shell, Case):
    program = ["fish", "--no-config"]
    start_up = """
        heed completion fish | source
        bind \\t complete
        bind \\ct 'echo "<<"(commandline)">>"; commandline ""'
        function fish_prompt; echo 'ready> '; end
    """
