"""A loop as the fields of the core's `tt_config` and `tt_units`, in plain dicts and lists."""

import json
import math
import zlib
from collections.abc import Sequence
from numbers import Real

from trimtab.core import stages
from trimtab.core.numbers import Fields, fraction, gain
from trimtab.errors import Error
from trimtab.loop import Loop, gainless, learning, scaling
from trimtab.net import formats
from trimtab.net.spec import NetSpec


def tuning(loop: Loop) -> Fields:
    fields: Fields = {"low": [], "high": [], "mode": scaling.MODES.index(loop.net.mode)}
    for actuator in loop.commands:
        low, high = (
            scaling.Scale.FULL * scaling.command_scale(actuator).scaled(u) for u in actuator.bounds
        )
        fields["low"].append(math.ceil(low - 1e-6))
        fields["high"].append(math.floor(high + 1e-6))
        if fields["low"][-1] >= fields["high"][-1]:
            raise Error("The actuator's limits are too close for 16 bits. Narrow its range too.")
    if loop.sensor:
        gains = scaling.gains(loop)
        boost = max(gain(gains.kp)["shift"], 0)
        fields |= {
            "p": gain(gains.kp / 2**boost),
            "d": gain(gains.kd / 2**boost),
            "i": gain(gains.ki),
            "residue_mask": 2 ** (3 - gain(gains.ki)["shift"]) - 1 if 0 < gains.ki < 1 else 0,
            "smoothing": fraction(gains.smoothing),
            "reset": fraction(gains.reset),
            "lag": fraction(gains.lag),
            "boost": boost,
            "reverse": int(gains.reverse),
        }
    return fields


def config(loop: Loop) -> Fields:
    """All of `tt_config` but its weights and origin: the signals, then each stage's settings."""
    ticks = scaling.timing(loop)
    features, hidden, commands = scaling.shape(loop)
    fields: Fields = {
        "weights_id": scaling.weights_id(loop),
        "tuning": tuning(loop),
        "safe": [scaling.command_scale(a).counts(a.safe) for a in loop.commands],
        "phases": sum(signal.is_phase << i for i, signal in enumerate(loop.measured)),
        "inputs": len(loop.measured),
        "commands": commands,
        "netless": int(scaling.netless(loop)),
        "policy": int(loop.is_policy),
        "sense": {"max_held": ticks.held, "max_invalid": ticks.patience},
        "network": {
            "features": features,
            "hidden": hidden,
            "outputs": commands,
            "output_limit_bits": round(math.log2(loop.weight_limits[1])),
        },
        "pid": {"leak": gain(min(4 / ticks.move, 0.4999))},  # twice this is a fraction too
        "schedule": stages.schedule(loop),
        "guard": {"step": fraction(ticks.turns / ticks.move), "smoothing": fraction(2 / ticks.lag)},
        "audit": {"window": ticks.audit, "shift": max(ticks.audit.bit_length() - 15, 0)},
        "supervisor": stages.supervisor(loop),
    }
    if loop.sensor:
        for name, value in stages.assist(loop).items():
            fields[name] = fields[name] | value if name in fields else value
        if loop.profile:
            fields["profile"] = stages.profile(loop)
    else:
        fields["network"] |= _policy_net(loop)
    if gainless.lacks_gains(loop):
        fields["no_gains"] = 1
    text = json.dumps([fields, learning.first_model(loop), loop.net.seed])
    return {"loop_id": zlib.crc32(text.encode())} | fields


def _policy_net(loop: Loop) -> Fields:
    net = formats.constants(NetSpec(**scaling.net_arguments(loop)))
    return {
        "teaching": net.rates,
        "bias_rate": net.bias_rate,
        "amplitude": net.amplitude,
        "hidden_follow": net.hidden.follow,
        "output_follow": net.output.follow,
        "unbiased": int(not loop.net.bias),
    }


def units(loop: Loop) -> Fields:
    fields: Fields = {
        "inputs": [{"centre": signal.centre, "half": signal.half} for signal in loop.measured],
        "commands": [vars(scaling.command_scale(actuator)) for actuator in loop.commands],
        "safe": [actuator.safe for actuator in loop.commands],
        "low": [actuator.outputs[0] for actuator in loop.commands],
        "high": [actuator.outputs[1] for actuator in loop.commands],
    }
    if loop.sensor:
        fields["sensor"] = {"centre": loop.sensor.centre, "half": loop.sensor.half}
        fields["rate"], fields["accel"] = scaling.motion_scales(loop)
    return fields


def manual(loop: Loop, command: float) -> int:
    """A command to take over from, as Q15."""
    actuator = loop.assisted("A policy keeps no state, so restart it with no command.").actuator
    low, high = actuator.range
    if not (isinstance(command, Real) and low <= command <= high):
        raise Error(f"Restart from the command that the rig now has, from {low:g} to {high:g}.")
    return scaling.command_scale(actuator).counts(command)


def targets(loop: Loop, commands: Sequence[float]) -> list[int]:
    """A teacher's commands as the Q15 targets of `tt_control_teach`."""
    if not loop.is_policy:
        raise Error("Only a policy can be taught. Beside a PID the net learns by itself.")
    if len(commands) != len(loop.commands) or not all(map(math.isfinite, commands)):
        names = ", ".join(actuator.name for actuator in loop.commands)
        raise Error(f"Teach with one finite number for each command: [{names}].")
    return [
        scaling.command_scale(a).counts(min(max(u, a.range[0]), a.range[1]))
        for a, u in zip(loop.commands, commands, strict=True)
    ]
