"""The ratio of two models' times, with its confidence interval.

Runs that follow each other are not independent: a machine has slow seconds, and a session keeps
its lucky or unlucky place in memory. So the time is cut into blocks. Each gives the median ratio of
its rounds, and Student's t is applied to the logarithms of those medians.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from foldlight_passes.data.speed import Ratio

Block = Sequence[Sequence[float]]  # seconds, by round and then by model

FEWEST_BLOCKS = 4
MOST_BLOCKS = 10
# Student's t for 95%, by the number of blocks.
_T = {4: 3.182, 5: 2.776, 6: 2.571, 7: 2.447, 8: 2.365, 9: 2.306, 10: 2.262}
# Two sessions of one file differ by about this much, for as long as they are loaded.
_SESSION_NOISE = 0.012


def ratio_to_first(blocks: Sequence[Block], model: int) -> Ratio:
    logs = [
        statistics.median(math.log(times[model] / times[0]) for times in block) for block in blocks
    ]
    mean = statistics.fmean(logs)
    error = statistics.stdev(logs) / math.sqrt(len(logs))
    margin = math.hypot(_T[len(logs)] * error, _SESSION_NOISE)
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


def median_time(blocks: Sequence[Block], model: int) -> float:
    return statistics.median(times[model] for block in blocks for times in block)
