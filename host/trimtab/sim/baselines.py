"""What the net is compared with. Each meets the same reference, noise, loads and faults."""

from trimtab.core.controller import Controller
from trimtab.loop import Loop
from trimtab.sim.closed_loop import KEEP, Reference, Trace
from trimtab.sim.episode_trace import trace_of


def fixed(loop: Loop, seed: int, keep: int = KEEP) -> Trace:
    return trace_of(loop, Controller(loop), seed, keep=keep)


def plain_pid(loop: Loop, seed: int, reference: Reference = "first", keep: int = KEEP) -> Trace:
    """No supervisor watches it: a trip to the safe output would flatter the net.

    For a policy this is no control: the safe command.
    """
    plain = loop.replace(net={"mode": "off"}, supervisor={"enabled": False})
    return trace_of(plain, Controller(plain), seed, reference, keep)


def floating(loop: Loop, seed: int, keep: int = KEEP) -> Trace:
    from trimtab.reference.control import FloatController

    return trace_of(loop, FloatController(loop), seed, keep=keep)


def linear_feedforward(loop: Loop, seed: int, keep: int = KEEP) -> Trace:
    from trimtab.reference.control import FloatController

    fresh = loop.replace(net={"mode": "learn", "weights": None}, supervisor={"enabled": False})
    return trace_of(fresh, FloatController(fresh, linear=True), seed, keep=keep)
