"""Runs a service in another process, which ends when this one closes it or dies.

Calls go down the child's standard input and answers come up its standard output, as pickles. The
end of its input, which the system brings about however the parent ends, is its signal to stop.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import IO, Any, Protocol

from trimtab.errors import Error

GRACE = 3.0  # seconds that a child has to stop by itself


class Service(Protocol):
    def serve(self) -> None:
        """Work or wait for a few milliseconds."""

    def close(self) -> None: ...


class Child:
    def __init__(self, service: Callable[..., Service], *arguments: object) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as child; child.main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent, which may have a last word to say
        )
        self.close = weakref.finalize(self, _stop, self._process)
        try:
            self._send(sys.path)
            self._send((service, arguments))
            self._answer()
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *arguments: object) -> Any:
        self._send((method, arguments))
        return self._answer()

    def wait(self) -> None:
        while self._process.poll() is None:
            time.sleep(0.1)  # on Windows, Ctrl-C would not end a plain wait
        self._answer()

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # the answer will say why
            _write(self._process.stdin, message)

    def _answer(self) -> Any:
        assert self._process.stdout
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, ValueError):
            raise Error("The emulator has stopped. Start it again.") from None
        if isinstance(answer, Error):
            raise answer
        return answer


def _write(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _stop(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    with contextlib.suppress(OSError), process:
        with contextlib.suppress(OSError):
            _write(process.stdin, None)  # a fork of this process may be holding the pipe open
            process.stdin.close()
        try:
            process.wait(2 * GRACE)
        except subprocess.TimeoutExpired:
            process.kill()


def _listen(pipe: IO[bytes], calls: "queue.SimpleQueue[Any]") -> None:
    with contextlib.suppress(EOFError, OSError):
        while (call := pickle.load(pipe)) is not None:
            calls.put(call)
    calls.put(None)
    time.sleep(GRACE)  # firmware that never sleeps would hold the main thread for ever
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a plant prints stays out of the answers
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    signal.signal(signal.SIGTERM, lambda *_: calls.put(None))
    with contextlib.suppress(EOFError, BrokenPipeError):
        sys.path[:] = pickle.load(requests)
        make, arguments = pickle.load(requests)
        try:
            with contextlib.closing(make(*arguments)) as service:
                threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
                _write(answers, None)
                _serve(service, calls, answers)
        except Error as error:
            _write(answers, Error(str(error)))
    os._exit(0)  # a normal exit would wait for the thread that is reading


def _serve(service: Service, calls: "queue.SimpleQueue[Any]", answers: IO[bytes]) -> None:
    while True:
        while calls.empty():
            service.serve()
        if (call := calls.get()) is None:
            return
        method, arguments = call
        try:
            _write(answers, getattr(service, method)(*arguments))
        except Error as error:
            _write(answers, Error(str(error)))
