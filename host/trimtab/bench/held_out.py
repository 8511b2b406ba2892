"""The control suite's jobs, on two plants that played no part in choosing the defaults."""

from trimtab.bench import Progress, Table, control

PLANTS = ("levitator", "cooler")


def tables(quick: bool, progress: Progress) -> list[Table]:
    return [control.by_plant(control.measured(PLANTS, quick, progress), quick)]
