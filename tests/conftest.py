import json
import os
from dataclasses import dataclass

import pytest

from trimtab.cli import main

# Each core already has a worker, so BLAS threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a trimtab command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
