"""Groups beside well-tuned separate PIDs, on smooth moves and from no log."""

from statistics import median

from trimtab.bench import Cell, Progress, Table

SEEDS = 5
SOON, LEARN, SCORE = slice(10, 15), 200, 30  # moves
UNRELATED = "two_zones, not touching"


def figures(name: str, seed: int) -> dict[str, list[float]]:
    """For each axis, its RMS error over its plain PID's in each column of the table."""
    from trimtab.plants.group_examples import group_example
    from trimtab.runs.simulate import simulate

    group = group_example(name.partition(",")[0])
    group = group.replace(plant={"contact": 0.0}) if name == UNRELATED else group
    run = simulate(group.replace(scenario={"learn": LEARN, "score": SCORE}), seed=seed, keep=1)
    soon = run.errors(SOON.start, SOON.stop)
    return {
        axis: [
            soon[axis]["net"] / soon[axis]["pid"],
            *(late.get(who, late["net"]) / late["pid"] for who in ("net", "model", "apart")),
        ]
        for axis, late in run.errors().items()
    }


def tables(quick: bool, progress: Progress) -> list[Table]:
    from trimtab.plants.group_examples import GROUP_EXAMPLES

    names = [*GROUP_EXAMPLES, UNRELATED]
    cells: list[list[Cell]] = []
    for done, name in enumerate(names, 1):
        runs = [figures(name, seed) for seed in range(1 if quick else SEEDS)]
        for axis in runs[0]:
            columns = zip(*(run[axis] for run in runs), strict=True)
            cells.append([name, axis, *(round(median(column), 3) for column in columns)])
        progress(done / len(names))
    heading = ["Rig", "Axis", "Moves 11 to 15", "Moves 201 to 230", "With no net", "Learning apart"]
    method = "RMS error over the plain PIDs', simulated. The last two are for moves 201 to 230."
    return [Table("Groups", heading, cells, [method])]
