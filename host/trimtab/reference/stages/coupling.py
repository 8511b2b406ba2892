"""Coupling: a model with the other axes' terms, and one without, of which the better acts."""

from typing import Any

from trimtab.loop import AssistLoop, cross, terms
from trimtab.reference.stages import Settings, compiled, floats, integers, refine, vectors, within

PROVEN = 128
PER_MOVE, CAUTION = 64, 7  # samples, and moves
FIELDS = [
    *vectors("theirs rival_theta rival_c"),
    *floats("rival_miss"),
    *integers("rival_next rival_lead caution joined in_doubt"),
]


def settings(loop: AssistLoop) -> Settings:
    theirs = terms.theirs(loop)
    return {"theirs": theirs, "in_doubt": any(theirs) and not cross.is_known(loop)}


def start(s: Any) -> None:
    """A model that has any of the others' terms starts joined."""
    theirs = [False, *(s["theirs"][:-1] != 0)]
    s["joined"] = not s["in_doubt"] or s["theta"][theirs].any()
    s["rival_theta"], s["rival_lead"] = s["theta"], 0
    s["rival_theta"][theirs] = 0.0
    s["caution"] = CAUTION * PER_MOVE * bool(s["joined"] and (s["partners"] or s["in_doubt"]))


@compiled
def take(s: Any) -> None:
    """The rival's part in the sample that has just been weighed."""
    s.caution, error = max(s.caution - 1, 0), s.f[0]
    if not s.in_doubt:
        return
    for i in range(1, s.terms):
        error -= s.rival_theta[i] * s.f[i]
    s.rival_miss += 2 * (abs(error) - s.rival_miss) / (s.seen + 2)
    gained = 8 if s.rival_miss < s.miss / 2 else 1 if s.rival_miss < 0.75 * s.miss else -1
    s.rival_lead = min(max(s.rival_lead + gained, 0), PROVEN)
    error = within(error, min(4 * s.rival_miss, 8.0) if s.trusted else 8.0)
    for i in range(s.refined):
        s.rival_c[i] = (0.5 if s.halve else 1.0) * s.rival_c[i] + s.taken[i] * error


@compiled
def judge(s: Any) -> bool:
    """Let the rival act, if it has earned that."""
    if s.seen < refine.SETTLED or s.rival_lead < PROVEN:
        return False
    for i in range(s.refined):
        s.theta[i + 1], s.rival_theta[i + 1] = s.rival_theta[i + 1], s.theta[i + 1]
        s.c[i], s.rival_c[i] = s.rival_c[i], s.c[i]
    s.miss, s.rival_miss = s.rival_miss, s.miss
    s.next_term, s.rival_next, s.rival_lead, s.joined = 0, 0, 0, not s.joined
    return True


@compiled
def after(s: Any, i: int, joined: bool) -> int:
    """The term of the next step."""
    i += 1
    while not joined and i < s.refined and s.theirs[i]:
        i += 1
    return int(i % s.refined)


@compiled
def sparing(s: Any, i: int, theta: float) -> float:
    """The factor on a term's ridge."""
    square = 8 * s.ridge[i] * (theta - s.prior[i]) ** 2
    return float(16 / min(1 + square, 64.0)) if s.theirs[i] else 1.0


@compiled
def solve(s: Any) -> float:
    """One step of each model. Returns the change of the theta that acts."""
    if s.in_doubt:
        i, s.rival_next = s.rival_next, after(s, s.rival_next, s.joined == 0)
        factor = sparing(s, i, s.rival_theta[i + 1])
        refine.step(s, s.rival_theta, s.rival_c, i, s.rival_miss, factor)
    i, s.next_term = s.next_term, after(s, s.next_term, s.joined != 0)
    factor = sparing(s, i, s.theta[i + 1]) * 2.0 ** ((s.caution + PER_MOVE - 1) // PER_MOVE)
    return refine.step(s, s.theta, s.c, i, s.miss, factor)
