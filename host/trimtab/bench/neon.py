"""The cost of `Net` on an emulated 64-bit ARM, such as a Mac, with NEON and without."""

import numpy as np

from trimtab.bench import Cell, Progress, Table
from trimtab.bench.exported import SHAPES, named, samples
from trimtab.core.sources import PYBIND
from trimtab.errors import Error
from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import ARM64, ProbeCall
from trimtab.net import formats
from trimtab.net.fixed import Net
from trimtab.net.source import c_value

ROWS = 32
_IO = 1 << 15  # bytes
_DRIVER = """
#include "tt_host_net.h"

static int32_t weights[4096];
static tt_host_net host;

/* `io` holds the index of a net, whether to use vectors, and the net's state. */
void start(const int32_t *io) {
    static const tt_net nets[] = NETS;
    host = (tt_host_net){nets[io[0]], io[1], weights};
    for (int i = 0; i < 4096; i++) {
        ((volatile int32_t *)weights)[i] = 0;
    }
    tt_host_load(&host, &io[2]);
}

void predict(double *y, const float *x) {
    tt_host_predict(&host, x, 1, ROWS, y);
}

void learn(double *y, const double *x, const double *target) {
    tt_host_learn(&host, x, target, 0, ROWS, y);
}
"""


def tables(quick: bool, progress: Progress) -> list[Table]:
    nets = [Net(*shape) for shape in SHAPES]
    constants = c_value(tuple(formats.constants(net.spec) for net in nets))
    names = ("net.h", "net.c", "vector.c", "lanes.h", "rows.h", "batch.h")
    sources = {f"tt_host_{name}": (PYBIND / f"tt_host_{name}").read_text("utf-8") for name in names}
    flags = ["-O2", "-fno-math-errno", f"-DNETS={constants}", f"-DROWS={ROWS}"]
    keep = ["start", "predict", "learn"]
    built = probe.build(ARM64, sources | {"driver.c": _DRIVER}, keep, _IO, flags, "zig")
    lines: list[list[Cell]] = []
    for index, (shape, net) in enumerate(zip(SHAPES, nets, strict=True)):
        progress(index / len(nets))
        (x, y), state = samples(shape, ROWS), net.state
        expected, room = [net.predict(x), net.learn(x, y)], y.nbytes
        costs = []
        for vectors in (0, 1):
            _, *results = built.run(
                [
                    ProbeCall("start", (0,), np.r_[index, vectors, state].astype("<i4").tobytes()),
                    ProbeCall("predict", (0, room), bytes(room) + x.astype("<f4").tobytes()),
                    ProbeCall(
                        "learn", (0, room, room + x.nbytes), bytes(room) + x.tobytes() + y.tobytes()
                    ),
                ]
            )
            if [each.io[:room] for each in results] != [each.tobytes() for each in expected]:
                raise Error("The 64-bit ARM differs from the host. Please report this as a bug.")
            costs.append([round(each.cost / ROWS) for each in results])
        lines.append([named(shape), *np.ravel(costs, "F").tolist()])
    header = ["Net", "Predict, scalar", "Predict, NEON", "Learn, scalar", "Learn, NEON"]
    return [Table("Instructions a row on 64-bit ARM, emulated", header, lines)]
