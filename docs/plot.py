"""Draws the README's picture: python docs/plot.py"""

from pathlib import Path

import numpy as np

import trimtab as tt
from trimtab.cli.demo import MOVES
from trimtab.plants.examples import example
from trimtab.report.page import figure

loop = example("arm").replace(scenario=MOVES)
net = tt.simulate(loop, target="emu:stm32f4")
pid = tt.simulate(loop.replace(net={"mode": "off"}))
first, last = slice(None, 2500), slice(-2500, None)

picture, _ = figure()
picture.clear()
picture.set_size_inches(9, 4)
axes = picture.subplots(2, 2, sharex="col", sharey="row", height_ratios=[1, 2])
for (above, below), part, title in zip(
    np.transpose(axes), (first, last), ("From power-on", "Two minutes later"), strict=True
):
    above.set_title(title)
    above.plot(net.time[part], net.reference[part], color="0.4")
    below.plot(pid.time[part], 1000 * pid.error[part], color="#e08214", label="PID")
    below.plot(net.time[part], 1000 * net.error[part], color="#1a5fb4", label="PID + net")
    below.set_xlabel("Time, s")
axes[0, 0].set_ylabel("Setpoint, rad")
axes[1, 0].set_ylabel("Error, mrad")
axes[1, 1].legend(frameon=False)
picture.savefig(Path(__file__).with_name("arm.png"), dpi=100, bbox_inches="tight")
