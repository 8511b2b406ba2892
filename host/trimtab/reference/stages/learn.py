"""Learn: the jobs that follow the command. The integral gives up whatever they add to it."""

from typing import Any

from trimtab.loop import AssistLoop, scaling
from trimtab.loop.jobs import CROSSED, DRAW, HIDDEN, OUTPUT, REFINE, ROUNDS, SETTLE, SPREAD, WHOLE
from trimtab.reference.stages import (
    FROZEN,
    LEARN,
    MODEL,
    OFF,
    SHADOW,
    Settings,
    compiled,
    coupling,
    gradient,
    guard,
    integers,
    model,
    network,
    pid,
    refine,
    replay,
    within,
)

FIELDS = [("jobs", "i8", SPREAD), *integers("job turns turn pause paused prepared")]


def settings(loop: AssistLoop) -> Settings:
    ticks = scaling.timing(loop)
    return {"jobs": ROUNDS[ticks.turns], "turns": ticks.turns, "pause": ticks.pause}


@compiled
def hand_over(s: Any, amount: float) -> None:
    if s.mode >= FROZEN:
        pid.shift(s, -amount)
        s.steady += amount


@compiled
def learn_network(s: Any, jobs: int, saturated: bool) -> None:
    learning = s.mode in (SHADOW, LEARN) and s.paused == 0 and s.filled > 0
    learning &= s.unmoved < replay.IDLE
    if jobs & (HIDDEN | SETTLE) != SETTLE:
        s.prepared = learning and (s.prepared | jobs & DRAW) != 0
    if s.prepared and jobs & DRAW:  # no weight changes between this and the next two parts
        gradient.prepare(s)
    if s.prepared and jobs & HIDDEN:
        gradient.apply_hidden(s)
    if s.prepared and jobs & (SETTLE | OUTPUT):
        if jobs & OUTPUT:
            gradient.apply_output(s)
        gained = network.forward(s, s.now, s.h_now) - s.output
        s.output += gained
        s.held = within(s.held + gained, 1.0)
        hand_over(s, s.authority * gained)
    if jobs & OUTPUT and s.mode >= FROZEN and not saturated:
        before = s.authority
        guard.update(s)
        hand_over(s, (s.authority - before) * s.held)


@compiled
def held(s: Any, effort: float) -> float:
    """With no plan, the integral must be able to overrule a model that is wrong."""
    return effort if s.planning else within(effort, 1.0)


@compiled
def learn_model(s: Any) -> None:
    learning, gained = s.mode != FROZEN and s.refined != 0, 0.0
    if s.pending or s.weighed:
        due = s.weighed or s.job & WHOLE
        if not s.weighed:
            refine.take(s, learning)
            if s.weighed:
                coupling.take(s)
        if due and s.weighed and refine.add(s) and s.mode >= FROZEN and s.feeding:
            if s.miss < s.swing / 2:  # draw a slow integral to the load that the model sees
                load = s.mean[0] - s.theta[0]
                for i in range(1, s.terms):
                    load -= s.theta[i] * s.mean[i]
                pid.shift(s, s.load_part * (s.sign * load - s.share - s.integral))
            gained = within(s.sign * s.feedback, 1.0) / 256
            s.theta[0] += gained
    elif learning and s.active and s.seen >= refine.FEWEST:
        if s.in_doubt and coupling.judge(s):
            s.rebase, s.filled = 1, 0
            return
        model.effort(s, s.absorbed, s.rate, s.accel, s.direction, s.level - s.slow, s.now)
        gained = s.term[s.next_term + 1]
        gained *= coupling.solve(s)
    before = model.command_for(s, held(s, s.coasting))
    hand_over(s, model.command_for(s, held(s, s.coasting + gained)) - before)


@compiled
def begin(s: Any) -> None:
    """In the longer rounds, a tick that takes or stores a sample gets no job."""
    busy = s.sample_phase == s.sample_every - 1 or (s.mode != MODEL and s.phase == s.store_at)
    s.job = 0 if busy and s.turns >= CROSSED and s.mode != OFF else s.jobs[s.turn]


@compiled
def step(s: Any, saturated: bool) -> None:
    refine.observe(s, saturated)
    jobs = s.job
    if s.mode != MODEL:
        guard.follow(s)
        if replay.remember(s) and s.turns > 1:
            return
        learn_network(s, jobs, saturated)
    if jobs & REFINE:
        learn_model(s)
    s.turn = (s.turn + (jobs != 0)) % s.turns
