"""A collection's figures, overall and by site, and which sites stand out."""

import heapq
import math
import statistics
from collections import Counter
from dataclasses import dataclass, field

_WORST_KEPT = 6
_CLEAR_GAP = 0.02  # a smaller difference in acceptance is not worth a manager's time, however sure


def wilson_interval(successes: int, count: int, z: float = 1.96) -> tuple[float, float]:
    centre = successes + z * z / 2
    margin = z * math.sqrt(successes * (count - successes) / count + z * z / 4)
    return max((centre - margin) / (count + z * z), 0.0), min((centre + margin) / (count + z * z), 1.0)


@dataclass
class Group:
    name: str
    count: int = 0
    accepted: int = 0
    qualities: list[float] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)
    worst: list[tuple[float, str]] = field(default_factory=list)  # a heap of negated quality and file

    def add(self, file: str, quality: float | None, accepted: bool, reasons: list[str]) -> None:
        self.count += 1
        self.accepted += accepted
        for code in reasons:
            self.reasons[code] += 1
        if quality is not None:
            self.qualities.append(quality)
            (heapq.heappush if len(self.worst) < _WORST_KEPT else heapq.heappushpop)(self.worst, (-quality, file))

    @property
    def rate(self) -> float:
        return self.accepted / self.count

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.accepted, self.count)

    @property
    def median(self) -> float:
        return statistics.median(self.qualities)

    @property
    def histogram(self) -> list[int]:
        counts = Counter(int(min(max(quality, 0), 99) // 5) for quality in self.qualities)
        return [counts[column] for column in range(20)]


@dataclass(frozen=True)
class Finding:
    site: Group
    rate_elsewhere: float
    cause: str
    share: float


def findings(overall: Group, sites: list[Group]) -> list[Finding]:
    """Sites that accept fewer photos than the rest, beyond chance, each with the reason that it has most in excess."""
    if len(sites) < 2:
        return []
    # The more sites are compared, the more would stand out by luck.
    z = statistics.NormalDist().inv_cdf(1 - 0.05 / len(sites))
    found = []
    for site in sites:
        others, accepted = overall.count - site.count, overall.accepted - site.accepted
        error = math.sqrt(overall.rate * (1 - overall.rate) * (1 / site.count + 1 / others))
        if accepted / others - site.rate > max(z * error, _CLEAR_GAP) and site.reasons:
            excess = {code: n / site.count - (overall.reasons[code] - n) / others for code, n in site.reasons.items()}
            # A low score is a symptom: name what brought it about, if anything did.
            cause = max(excess, key=lambda code: (code != "low_quality" and excess[code] > 0, excess[code]))
            found.append(Finding(site, accepted / others, cause, site.reasons[cause] / site.count))
    return found
