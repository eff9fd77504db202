"""What a page needs to draw the form of a spec."""

from collections.abc import Mapping
from typing import Any

from bootfit.contract.resources import Dataset
from bootfit.contract.results import Problem
from bootfit.contract.spec import Effect, ModelSpec, ReplicateWeights, Test
from bootfit.errors import BootfitError
from bootfit.service.dashboard import applies, faults, rows, starts, wording
from bootfit.service.http.routing import service


def values(dataset: Dataset, typed: Mapping[str, str], error: BootfitError | None = None) -> dict[str, Any]:
    return {
        "dataset": dataset,
        "typed": typed,
        "problem": Problem.of(error) if error else None,
        "fault": faults.control_at_fault(error, typed, dataset, service().check) if error else None,
        "functions": service().functions,
        "labels": wording.LABELS,
        "questions": starts.QUESTIONS,
        "rules": applies.rules(),
        "shown_rows": rows.shown,
        "Effect": Effect,
        "ModelSpec": ModelSpec,
        "ReplicateWeights": ReplicateWeights,
        "Test": Test,
    }
