"""What a schedule that pulls must satisfy. Its dataset need not exist before its first run."""

import re

from bootfit.contract.resources import ScheduleFields
from bootfit.contract.spec import Spec
from bootfit.errors import SpecError
from bootfit.formula.parse import parse_formula
from bootfit.service.names import check_new_name
from bootfit.settings import Limits
from bootfit.stats.job.steps import DRAWS_VERSION, with_seed
from bootfit.store.jobs import Recipe

_DATASET_ID = re.compile(r"ds_[0-9a-f]{24}")


def check_pull(dataset: str, fields: ScheduleFields) -> None:
    if fields.on_new_version:
        cause = "A schedule with `pull` makes its dataset's versions, so it cannot also wait for them."
        raise SpecError(cause, hint="Give it a `cron`, or leave out `pull`.")
    if _DATASET_ID.fullmatch(dataset):
        cause = "A dataset's id means one table, which never has a new version."
        raise SpecError(cause, hint="With `pull`, give the dataset's name, which may be a new one.")


def before_first_pull(spec: Spec, limits: Limits) -> Recipe:
    """With no columns to go by, only the formula's syntax can be checked. The first run does the rest."""
    check_new_name(str(spec.dataset))
    if spec.formula:
        parse_formula(spec.formula, limits)
    return Recipe(with_seed(spec), "", DRAWS_VERSION, spec)
