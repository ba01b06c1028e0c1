"""Top-five accuracy on the grids in benchmarks/grids/, whose ten seeds stand for the truth.

First, of the real study that each was recorded from. Then of each sampler, on simulated studies that draw the
grid's seeds with replacement.
"""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import grid
from simulation import World
from simulation_ranking import print_curves

from knockout.schemas.runs import BASELINE

STUDIES = 100
RUNS_A_PATCH = (1.5, 2, 3, 4, 6, 10)


@dataclass
class RecordedWorld(World):
    rows: dict[str, list[float]] = field(default_factory=dict)

    def value(self, patch: str, seed: int) -> float:
        """All patches share a seed's column, so pairing helps as much as it really did."""
        return random.Random(f"{self.seed} {seed}").choice(self.rows[patch])


def main() -> None:
    for path in sorted(Path(__file__).with_name("grids").glob("*.json")):
        record = json.loads(path.read_text())
        truth, tolerance = grid.effects(record["values"]), record["tolerance"]
        shuffles = [random.Random(seed).sample(list(truth), len(truth)) for seed in range(1000)]
        by_prior = [sorted(each, key=lambda patch: -record["priors"][patch]) for each in shuffles]
        print(f"\n{record['repository']}: {record['command']} ({len(truth)} patches)")
        for name, rankings in {
            "the study": [record["study"]],
            "priors alone": by_prior,
            "chance": shuffles,
        }.items():
            strict, lenient = (
                fmean(grid.accuracy(r, truth, slack) for r in rankings) for slack in (0, tolerance)
            )
            print(f"Acc@5 of {name}: {strict:.2f} ({lenient:.2f})")
        names = {BASELINE: BASELINE} | {f"p{index}": patch for index, patch in enumerate(truth)}
        rows = {name: list(record["values"][patch].values()) for name, patch in names.items()}
        priors = [record["priors"][patch] for patch in truth]
        worlds = [
            RecordedWorld(list(truth.values()), seed=seed, tolerance=tolerance, priors=priors, rows=rows)
            for seed in range(STUDIES)
        ]
        print_curves(worlds, [round(5 + share * len(truth)) for share in RUNS_A_PATCH])


if __name__ == "__main__":
    main()
