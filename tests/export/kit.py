"""An export, compiled for this computer and called through its plain names."""

import ctypes
import subprocess
from ctypes import c_bool, c_char_p, c_double, c_float, c_int16, c_size_t, c_uint8

from support import need_tools
from trimtab.export.library import Library

LOADED, DAMAGED, OTHER_LOOP, OTHER_VERSION = range(4)
RESULTS = {"step": c_double, "stepf": c_float, "trackf": c_float, "stepi": c_int16}
RESULTS |= {"tracki": c_int16, "save": c_size_t, "fault_name": c_char_p}
PEEKS = """
#include "trimtab_loop.h"
const tt_tuning *tuning_of(trimtab_loop *loop) { return &loop->control.tuning; }
void set_changing(trimtab_loop *loop, bool changing) { loop->changing = changing; }
void counts_of(const float *inputs, int16_t *counts) { trimtab_inputs_of(inputs, counts); }
"""


def write(loop, folder, name="trimtab", device=False):
    for file, text in Library(loop, name).files(device).items():
        (folder / file).write_text(text, encoding="utf-8")


def compiled(loop, folder):
    need_tools("cc")
    write(loop, folder)
    (folder / "peeks.c").write_text(PEEKS)
    command = ["cc", "-shared", "-fPIC", "trimtab_loop.c", "peeks.c", "-o", "loop.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(folder / "loop.so")


class Exported:
    """One trimtab_loop, whose calls are methods. A Python float is passed as a C float."""

    def __init__(self, library):
        self.library, self.state = library, ctypes.create_string_buffer(1 << 16)
        self.init()

    def __getattr__(self, name):
        function = getattr(self.library, f"trimtab_{name}")
        function.restype = RESULTS.get(name, c_bool if name.startswith("set_") else c_uint8)
        return lambda *given: function(
            self.state, *(c_float(each) if isinstance(each, float) else each for each in given)
        )

    def exact(self, setpoint, measurement, inputs):
        return self.step(c_double(setpoint), c_double(measurement), (c_double * 2)(*inputs))

    def saved(self):
        content = ctypes.create_string_buffer(4096)
        size = self.save(content, c_size_t(4096))
        return content.raw[:size]

    def loads(self, content):
        return self.load(content, c_size_t(len(content)))
