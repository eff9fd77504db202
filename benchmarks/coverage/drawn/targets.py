"""What the drawn designs must show. A figure that could not be measured misses its target."""

from dataclasses import dataclass

import numpy as np

from benchmarks.coverage.drawn.trial import Finding
from benchmarks.coverage.reading import median

_COVERS, _SHARE_THAT_COVER, _FLOOR = 93.5, 0.95, 90
_MEDIAN_WIDTH, _MOST_WIDTH, _ENOUGH_DF, _SD_ERROR = 1.25, 2, 10, 0.15


@dataclass(frozen=True)
class Target:
    text: str
    found: str
    met: bool
    misses: list[Finding]


def targets(findings: list[Finding]) -> list[Target]:
    low = [finding for finding in findings if not _covers(finding)]
    ordinary = [finding for finding in findings if not finding.is_named_exception]
    informed = [finding for finding in findings if finding.effective_df >= _ENOUGH_DF]
    width = median([finding.width for finding in findings])
    covering = len(findings) - len(low)
    return [
        Target(
            f"{_SHARE_THAT_COVER:.0%} of designs cover at least {_COVERS}%, within two simulation errors",
            f"{covering} of {len(findings)}",
            covering / len(findings) >= _SHARE_THAT_COVER,
            low,
        ),
        _of_all(
            f"Every design but the named exceptions covers at least {_FLOOR}%",
            ordinary,
            [finding for finding in ordinary if not finding.covers >= _FLOOR],
        ),
        Target(f"The median width is at most {_MEDIAN_WIDTH}", f"{width:.2f}", width <= _MEDIAN_WIDTH, []),
        _of_all(
            f"The width is at most {_MOST_WIDTH} wherever K is {_ENOUGH_DF} or more",
            informed,
            [finding for finding in informed if not finding.width <= _MOST_WIDTH],
        ),
        _of_all(
            f"Every SD is within {_SD_ERROR:.0%} of the truth",
            findings,
            [finding for finding in findings if not abs(finding.sd - 1) <= _SD_ERROR],
        ),
    ]


def _covers(finding: Finding) -> bool:
    error = np.sqrt(_COVERS * (100 - _COVERS) / max(finding.answered, 1))
    return bool(finding.covers >= _COVERS - 2 * error)


def _of_all(text: str, judged: list[Finding], misses: list[Finding]) -> Target:
    return Target(text, f"{len(judged) - len(misses)} of {len(judged)}", not misses, misses)
