"""Reads the code blocks of the docs, and follows a guide as a user would.

A fence may have a note after its language. `file=NAME` adds the block to that file, and
`background` leaves the command running. A block with any other note is left to its page's own test.
"""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from support import ROOT

DOCS = ROOT / "docs"
FENCE = re.compile(r"^```(\w+) ?(.*?)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def blocks(page, language, note=""):
    found = FENCE.findall(page.read_text(encoding="utf-8"))
    return [text for *fence, text in found if fence == [language, note]]


def run(command, folder):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def follow(name, folder):
    """Writes the guide's files and runs its shell blocks, in order. Returns what they print."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    text = (DOCS / name).read_text(encoding="utf-8").replace("7777", port)
    exports, printed = "", ""
    with ExitStack() as stack:
        for language, note, block in FENCE.findall(text):
            if note.startswith("file="):
                with (folder / note.removeprefix("file=")).open("a", encoding="utf-8") as file:
                    file.write(block)
            elif note == "background":
                options = {"cwd": folder, "env": ENVIRONMENT, "stdout": subprocess.PIPE}
                server = stack.enter_context(subprocess.Popen(block.split(), **options))
                stack.callback(server.terminate)
                assert port.encode() in server.stdout.readline()
            elif (language, note) == ("sh", ""):
                printed += run(["bash", "-ec", exports + block], folder)
                exports += "".join(re.findall(r"^export .*\n", block, re.MULTILINE))
    return printed
