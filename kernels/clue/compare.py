"""Reads the output of `clue-opencl --points` and fails unless CLUEstering groups them alike."""

import csv
import sys
from collections import defaultdict

import CLUEsteringCPP as reference

CRITICAL_DISTANCE, CRITICAL_DENSITY, OUTLIER_FACTOR, POINTS_PER_TILE = 8, 5, 2, 10
OUTLIER = -1


def first_members(labels: list[int]) -> list[int]:
    """Names each cluster after its first point, so that equal partitions are equal lists."""
    first = {OUTLIER: OUTLIER}
    return [first.setdefault(label, index) for index, label in enumerate(labels)]


def main() -> None:
    events: dict[str, list[list[float]]] = defaultdict(list)
    for event, *point in csv.reader(sys.stdin):
        events[event].append([float(field) for field in point])
    if not events:
        sys.exit("no points on standard input")

    for event, points in events.items():
        x, y, weights, ours = (list(column) for column in zip(*points))
        theirs, _ = reference.mainRun(
            CRITICAL_DISTANCE,
            CRITICAL_DENSITY,
            OUTLIER_FACTOR,
            POINTS_PER_TILE,
            [reference.domain_t(), reference.domain_t()],
            reference.flatKernel(0.5),
            [x, y],
            weights,
            2,
        )
        if first_members([int(label) for label in ours]) != first_members(theirs):
            sys.exit(f"event {event}: the clusters differ from CLUEstering's")
        clusters, outliers = len(set(theirs) - {OUTLIER}), theirs.count(OUTLIER)
        print(f"event {event}: both find {clusters} clusters, {outliers} outliers")


if __name__ == "__main__":
    main()
