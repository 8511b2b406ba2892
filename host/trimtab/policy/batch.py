"""Episodes drawn once and run many times, through the same closed loop as any run."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trimtab.core.target import Target
from trimtab.loop import PolicyLoop, rows
from trimtab.loop.rows import Row
from trimtab.plants import resolve
from trimtab.plants.plant import Plant, PlantError
from trimtab.policy.cost import Cost
from trimtab.sim import kernel
from trimtab.sim.rig import Rig
from trimtab.targets.trace import Trace

Indices = NDArray[np.int64]


class Rollouts(Trace):
    """Each array is episodes × ticks × signals. Rows past an episode's length mean nothing."""

    def __init__(self, loop: PolicyLoop, *size: int) -> None:
        self.truth, self.spent = np.zeros((*size, len(loop.measured))), np.zeros(size)
        self.lengths = np.zeros(size[0], np.int64)
        self.failed = np.zeros(size[0], bool)  # the plant stopped giving numbers
        given, result = rows.blank(loop, *size)
        super().__init__(loop, given, result, self.truth, self.spent, self.lengths, self.failed)

    @property
    def ran(self) -> NDArray[np.bool_]:
        return np.arange(self.given.shape[1]) < self.lengths[:, None]


class Batch:
    """The loop's plant, or `plant`, with no events. An episode is known by its place in `seeds`."""

    def __init__(self, loop: PolicyLoop, seeds: Sequence[int], plant: Plant | None = None) -> None:
        self.loop, self.seeds = loop, seeds
        self.plant = plant or resolve(loop)
        self.judge = Cost.of(loop)
        self.length = loop.episode_ticks
        self.ticks = 0  # run so far
        self.rig = self._rig(0)
        self.compiled = self.rig.step is not None
        if self.judge.own and len(self.rig.process.y) <= (self.rig.parts.sources >= 0).sum():
            raise PlantError(
                "policy.plant_cost is set. Make the plant return a cost after its states."
            )
        if self.compiled:
            rigs = [self._rig(index) for index in range(len(seeds))]
            blocks = [rig.block(rows.blank(loop, self.length)[0]) for rig in rigs]
            self.drawn = kernel.Drawn(
                x=np.array([rig.process.x for rig in rigs]),
                y=np.array([rig.process.y for rig in rigs]),
                noise=np.array([block.noise for block in blocks]),
                series=np.array([block.series for block in blocks]),
            )

    def _rig(self, index: int) -> Rig:
        return Rig(self.loop, self.seeds[index], plant=self.plant)

    def run(self, target: Target, chosen: Indices) -> Rollouts:
        """The target starts each episode afresh, with any fault cleared."""
        out, memory = Rollouts(self.loop, len(chosen), self.length), target.restarted_state()
        if self.rig.is_native(target):
            each = kernel.compiled(kernel.advance_each)
            each(*self.rig.wiring(target), self.drawn, chosen, memory, out.parts)
        else:
            fresh = memory.copy()
            for n, index in enumerate(chosen):
                memory[:] = fresh
                self._interpret(self._rig(index), target, out, n)
        self.ticks += int(out.lengths.sum())
        return out

    def _interpret(self, rig: Rig, target: Target, out: Rollouts, n: int) -> None:
        block = rig.block(out.given[n])
        block = block._replace(result=out.result[n], truth=out.truth[n], spent=out.spent[n])
        try:
            rig.advance(target, block)
        except PlantError:
            if np.isfinite(rig.process.y).all():
                raise  # a mistake in the plant's code, and not a state that ran away
            out.failed[n] = True
        out.lengths[n] = rig.ticks

    def costs(self, target: Target, chosen: Indices) -> Row:
        return self.costs_of(self.run(target, chosen))

    def costs_of(self, out: Rollouts) -> Row:
        """Of each episode: infinite if its plant failed."""
        with np.errstate(over="ignore", invalid="ignore"):
            each = self.judge.each_tick(out.truth, out.result, out.spent)
            costs = each.sum(axis=1, where=out.ran)
        return np.where(out.failed | np.isnan(costs), np.inf, costs)
