"""The cost of the net on each emulated core, beside float C and emlearn.

The nets are exports, built by GCC 12.2 or avr-gcc 5.4 at -O2. A count is the mean of 300 calls
under Unicorn or simavr, and each output is checked against the host's. Float C is our own baseline,
with constant sizes, unrolled loops and a table for tanh. It and emlearn 0.23.2 are measured in the
same run, at the better of -O2 and -O3.

RECORDED was counted once in the same way. It is the best of tinymind 15.0 (e71b25e), CMSIS-DSP
(ec1bb752) with CMSIS-NN's tanh (99f736a6), FANN (1783cbf), AIfES 2.2.0 (07a4382) and emlearn.
genann (8dcd1db) has no momentum, so it is left out; its training step is 1,942 / 4,485 / 14,182 on
the M4F and 58,057 / 165,774 on the ATmega328P.
"""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from trimtab.bench import Cell, Progress, Table
from trimtab.bench.exported import SHAPES, NetTrial, samples, try_model
from trimtab.errors import Error
from trimtab.hw.emulators.probe import CORES, Core
from trimtab.net.fixed import Net
from trimtab.net.source import net_sources
from trimtab.net.spec import Floats

PEERS = Path(__file__).parent / "peers"
TABLE_STEPS, TABLE_END = 256, 6.0  # of the float baseline's tanh, which is then as exact as ours
AGREEMENT = (
    0.02  # a peer whose outputs differ by more, in the first rows, is not running the same net
)


# The fastest library's recorded figures, for each of SHAPES: a training step, and a forward pass.
RECORDED = {
    "m0": (("tinymind", 18127, 55962, 233140), ("CMSIS", 1935, 4556, 14371)),
    "m3": (("tinymind", 2342, 7318, 35213), ("tinymind", 628, 1618, 5933)),
    "m4": (("tinymind, then FANN", 2382, 5440, 17577), ("CMSIS", 589, 1149, 2864)),
    "rv32": (("tinymind", 3084, 9635, 42331), ("tinymind", 808, 2179, 8014)),
    "avr": (("tinymind", 104000), ("tinymind, then emlearn", 21042, 81089)),
}
OTHER_MOMENTUM, OTHER_ROWS = 0.9, 10


def tables(quick: bool, progress: Progress) -> list[Table]:
    learn: list[list[Cell]] = []
    forward: list[list[Cell]] = []
    size: list[list[Cell]] = []
    other: list[list[Cell]] = []
    notes: dict[str, None] = {}
    for done, core in enumerate(CORES.values()):
        progress(done / len(CORES))
        shapes = SHAPES[: 1 if quick else 2 if core.name == "avr" else None]
        found = [[*_trials(core, shape, 10 if quick else 300, notes)] for shape in shapes]
        everyone = [[trial for trial in trials if trial] for trials in zip(*found, strict=True)]
        steps = [[mean(each.learn_costs) for each in trials] for trials in everyone[:2]]
        passes = [[mean(each.predict_costs) for each in trials] for trials in everyone]
        learn.append([core.title, *_beside(steps, RECORDED[core.name][0])])
        forward.append([core.title, *_beside(passes, RECORDED[core.name][1])])
        sizes = (_joined([each.flash, each.ram] if each else []) for each in found[0])
        size.append([core.title, *sizes])
        if everyone[0]:
            clang = _dearer(core, everyone[0], "zig") if core.name in ("m0", "m4") else None
            other.append([core.title, _dearer(core, everyone[0], momentum=OTHER_MOMENTUM), clang])
    header = [
        "Core",
        "trimtab",
        "Fastest library (recorded)",
        "Times cheaper",
        "Float C",
        "emlearn",
    ]
    return [
        Table("One training step", header[:-1], learn),
        Table("Forward pass", header, forward),
        Table("Flash / RAM of a 4-8-1 net", [*header[:2], *header[-2:]], size, list(notes)),
        Table("What a step costs more, %", ["Core", f"Momentum {OTHER_MOMENTUM}", "Clang"], other),
    ]


def _joined(figures: Iterable[float], form: str = ",.0f") -> str | None:
    return " / ".join(format(figure, form) for figure in figures) or None


def _beside(costs: list[list[float]], recorded: tuple[Any, ...]) -> list[Cell]:
    (ours, *peers), (name, *theirs) = costs, recorded
    ratios = (their / our for their, our in zip(theirs, ours, strict=False))
    return [
        _joined(ours),
        f"{name}: {_joined(theirs)}",
        _joined(ratios, ".1f"),
        *map(_joined, peers),
    ]


def _dearer(core: Core, usual: list[NetTrial], compiler: str | None = None, **changes: Any) -> Cell:
    """The percentage by which each net's training step changes."""
    percentages = []
    for shape, before in zip(SHAPES, usual, strict=False):
        net = Net(*shape, **changes)
        rows = ((each * 32768).astype("<i2") for each in samples(shape, OTHER_ROWS))
        after = try_model(core, net_sources(net.spec, net.state, "model"), *rows, compiler=compiler)
        percentages.append(100 * (mean(after.learn_costs) / mean(before.learn_costs) - 1))
    return _joined(percentages, "z.0f")


def _trials(
    core: Core, shape: tuple[int, int, int], rows: int, notes: dict[str, None]
) -> Iterator[NetTrial | None]:
    """Ours, the float baseline's and emlearn's. What stops one goes into `notes`."""
    net = Net(*shape)
    x, y = samples(shape, rows)
    sources, peer = net_sources(net.spec, net.state, "model"), {"peer.h": _peer_header(net)}
    predicted, learned = net.predict(x), net.learn(x, y)
    try:
        ours = try_model(core, sources, *((each * 32768).astype("<i2") for each in (x, y)))
    except Error as error:
        notes[f"{core.title}: {error}"] = None
        yield from (None, None, None)
        return
    if not np.array_equal(ours.learned, learned * 32768):
        raise Error(f"The {core.title} differs from the host. Please report this as a bug.")
    yield ours
    if core.compiler() != core.gcc:
        notes[f"Built by Clang, and without peers, since {core.gcc} is not installed."] = None
        yield from (None, None)
        return
    # Software floating point is slow to emulate, and its cost varies little.
    x, y = (each[: max(rows // 10, 3)].astype("<f4") for each in (x, y))
    yield _peer(core, "float_net.c", peer, [], x, y, learned)
    if (package := find_spec("emlearn")) and package.origin:
        yield _peer(
            core,
            "emlearn_net.c",
            peer,
            [f"-I{Path(package.origin).parent}", "-lm"],
            x,
            y,
            predicted,
        )
    else:
        notes["emlearn is not installed: `pip install 'trimtab[bench]'`."] = None
        yield None


def _peer(
    core: Core,
    name: str,
    header: dict[str, str],
    flags: list[str],
    x: Floats,
    y: Floats,
    expected: Floats,
) -> NetTrial:
    """The faster of its builds at -O2 and -O3."""
    sources = {name: (PEERS / name).read_text(encoding="utf-8"), **header}
    learns = name == "float_net.c"
    trials = [
        try_model(core, sources, x, y, learns=learns, flags=[level, *flags])
        for level in ("-O2", "-O3")
    ]
    best = min(trials, key=lambda trial: sum(trial.learn_costs or trial.predict_costs))
    if np.abs(best.predicted[:3].clip(-1, 1) - expected[:3]).max() > AGREEMENT:
        raise Error(f"{name} does not compute the same net on the {core.title}. Please report it.")
    return best


def _peer_header(net: Net) -> str:
    def listed(values: Floats) -> str:
        items = (listed(each) if values.ndim > 1 else f"{each:.8e}f" for each in values)
        return f"{{{', '.join(items)}}}"

    spec = net.spec
    macros: dict[str, object] = {
        "INPUTS": spec.inputs,
        "HIDDEN": spec.units,
        "OUTPUTS": spec.outputs,
    }
    macros |= {"RATE": f"{spec.rate[0]}f", "MOMENTUM": f"{spec.momentum[0]}f"}
    macros |= {"TABLE_STEPS": TABLE_STEPS, "TABLE_END": f"{TABLE_END}f"}
    macros["TANH_TABLE"] = listed(np.tanh(np.linspace(0, TABLE_END, TABLE_STEPS + 1)))
    for number, matrix in enumerate(net.weights, 1):
        macros[f"W{number}"] = listed(matrix)
        macros[f"WEIGHTS_BY_INPUT{number}"] = listed(matrix[:, :-1].T.ravel())
        macros[f"BIASES{number}"] = listed(matrix[:, -1])
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())
