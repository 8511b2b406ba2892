"""The rounds in which the jobs of tt_schedule.h take turns, by how many ticks a round has."""

FORWARD, BRAKE, REFINE, WHOLE, DRAW, PASS, NORMS, HIDDEN, SETTLE, OUTPUT = (
    1 << i for i in range(10)
)
CROSSED = 4  # the round for a model with cross terms and a short period
SPREAD = 18  # the round for a small chip with a short period, which has time for one job a tick

_EVERY = FORWARD + WHOLE
_PREPARE = DRAW + PASS + NORMS
ROUNDS = {
    1: [_EVERY + BRAKE + REFINE + _PREPARE + HIDDEN + SETTLE + OUTPUT],
    3: [_EVERY + BRAKE + _PREPARE, _EVERY + REFINE + HIDDEN + SETTLE, _EVERY + REFINE + OUTPUT],
    CROSSED: [BRAKE + DRAW + PASS, REFINE, FORWARD + NORMS + HIDDEN + SETTLE + OUTPUT, REFINE],
    SPREAD: [
        *(BRAKE, FORWARD, REFINE),
        *(DRAW, FORWARD, PASS),
        *(REFINE, FORWARD, NORMS),
        *(BRAKE, FORWARD, REFINE),
        *(OUTPUT, FORWARD, HIDDEN),
        *(SETTLE, FORWARD, REFINE),
    ],
}
