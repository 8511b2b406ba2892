"""The control suite's jobs, on two plants that played no part in choosing the law's constants.

The supervisor's constants were chosen with them in view.
"""

from trimtab.bench import Progress, Table, control

PLANTS = ("levitator", "cooler")


def tables(quick: bool, progress: Progress) -> list[Table]:
    found = control.measured(PLANTS, 1 if quick else control.SEEDS, progress)
    return [control.grid("Held-out plants", found)]
