"""Refusals name the API's fields and routes. A page names its own controls in their place."""

import re
from collections.abc import Collection

from bootfit.contract.resources import Dataset
from bootfit.contract.spec import Effect, Spec, Test

LABELS = {
    "formula": "Formula",
    "model": "Model",
    "quantile": "Quantiles",
    "cluster": "Cluster",
    "order_by": "Order by",
    "kind": "Job",
    "criterion": "Criterion",
    "hierarchy": "Hierarchy",
    "holdout": "Hold out rows where",
    "subset": "Subset",
    "weights": "Weights",
    "counts": "Counts",
    "units": "Units",
    "strata": "Strata",
    "propensity": "Propensity",
    "population": "Population",
    "panel": "Panel",
    "gaps": "Gaps",
    "bias_correction": "Bias correction",
    "by": "For each group of",
    "compare": "Compare with",
    "predict": "Predict for",
    "replicates": "Replicates",
    "level": "Level",
    "seed": "Seed",
    "scheme": "Scheme",
    "wild_weights": "Wild weights",
    "block_type": "Block type",
    "block_length": "Block length",
    "replicate_weights": "Replicate weights",
    "simultaneous": "Simultaneous",
    "derived": "Statistics and derived quantities",
    "tests": "Tests",
    "models": "Several models",
    "effects": "Effects and baselines",
    "calibrate": "Known total",
    "baselines": "Baseline",
    "intervals": "Interval",
    "show": "Row to show",
}
"""What the form calls each field of a spec. Its template takes them from here."""
_OF_PARTS = {"df": "Degrees of freedom", "hypothesis": "Hypotheses"}
"""Any other part of a field, such as an effect's scale, is labelled with its own name."""

_ON_SCREEN = {
    r"^watch names (.+), which is no row of the result": r"Watch lists \1, which the analysis does not give",
    r"Name a row as a job of this spec shows it.*": "Remove it, or name a row of the result.",
    r"^watch\b": "Watch",
    r"^keep cannot": "The number of runs that keep their replicates cannot",
    r"^(name|cron|timezone|table|source) cannot": r"The \1 cannot",
    r"^pull\.(table|source) cannot": r"The \1 cannot",
    r"^q cannot": "The search cannot",
    r"^The cron ": "The cron expression ",
    r"^The spec could": "The analysis could",
    r"^A schedule needs a `cron`.*": "Choose when it runs.",
    r"^A schedule with `pull`": "A schedule that reads a table",
    r"Give it a `cron`, or leave out `pull`\.$": "Choose a time, or read from nowhere.",
    r"With `\w+`, give the dataset's name.*": "Schedule a job on a dataset that has a name.",
    r"Give it a `notify` first\.$": "Edit it, and choose whom to notify.",
    r"with a `name`\.$": "with a name.",
    r"^The field 'formula' is required\..*": "Type a formula. Or leave it blank, and fill in "
    f"“{LABELS['models']}” or “{LABELS['derived']}”.",
    r", as in tests: \[\[.*?\]\]": " together in tests",
    r'set cluster: \["(.+?)", "(.+?)"\]': r"set cluster: \1 and “Second cluster” to \2",
    r'set cluster: "(.+?)\^.+?"': r"set “Clusters are numbered within” to \1",
    r"fixed with at\.": "fixed with “At”.",
    r"with values, at and among, or drop name": "with “Values”, “At” and “Among”, or clear “Name”",
    r"instruments, or kind\.": "instruments, or set kind: bootstrap.",
    r": input should be a valid number[\w ,]*": ": it must be a number",
    r": input should be a valid integer[\w ,]*": ": it must be a whole number",
    r": input should be": ": it must be",
    r" (GET /v1/\w+ lists [\w ]+|Upload it to /v1/datasets)\.$": "",
}

_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)"""
_FIELD = "|".join(LABELS)
_PART = "scale|method|alternative|contrast|type"
_CHOICE = "|".join(
    {word for model in (Spec, Effect, Test) for name in model.model_fields for word in model.choices(name)}
)
_SAID_OF_A_FIELD = "can|cannot|has|names|needs|must|gives|goes|does|is|lacks|uses|models"
_BEFORE_A_FIELD = r"set|drop|leave|in|with|without|use|one\ to|out\ of|field|make|whether|before"
_MENTION = re.compile(
    rf"""{_QUOTED}
    | \b(?P<verb>[Ss]et|[Uu]se|[Aa]dd)\ (?P<set>{_FIELD}|{_PART}):(?=\ )
    | \b(?P<chosen>{_FIELD}|{_PART}):(?=\ (?:{_CHOICE}|fay)\b)
    | (?:^|(?<=[.:;]\ )|(?<=but\ ))(?P<subject>(?:{_FIELD}|rho|df|scale|type)(?:\.\w+)*)
      (?=\ (?:{_SAID_OF_A_FIELD})\b)
    | (?P<lead>\b(?i:{_BEFORE_A_FIELD})\ )
      (?P<object>{_FIELD})(?![\w(]|\.\w)
      (?=[.,;:]|\ (?:to|out|or|and|the|is|fits|applies)\b)
    | \b(?P<joined>{"|".join(name for name in LABELS if "_" in name)})\b""",
    re.VERBOSE,
)
"""Most fields are also plain words, so their place in a sentence marks them. Quoted text is the user's."""


def on_screen(detail: str, dataset: Dataset | None = None) -> str:
    """A word that may be one of the dataset's columns is left as it is."""
    for pattern, words in _ON_SCREEN.items():
        detail = re.sub(pattern, words, detail)
    columns = {column.name for column in dataset.columns} if dataset else set()
    return _MENTION.sub(
        lambda found: _reworded(found, columns), detail.replace("`derived`", _label("derived"))
    )


def _reworded(found: re.Match[str], columns: Collection[str]) -> str:
    if found["set"]:
        return f"{'Set' if found['verb'].istitle() else 'set'} {_label(found['set'])} to"
    if found["chosen"]:
        return f"{_label(found['chosen'])} set to"
    name = found["subject"] or found["object"] or found["joined"]
    if not name or name in columns:
        return found[0]
    lead = found["lead"] or ""
    return {"drop ": "clear ", "Drop ": "Clear "}.get(lead, lead) + _label(name)


def _label(path: str) -> str:
    """Of a field, or of a part such as effects.0.time."""
    field, *steps = path.split(".")
    parts = [step for step in steps if step in Effect.model_fields | Test.model_fields]
    name = parts[-1] if parts else field
    label = _OF_PARTS.get(name) or (not parts and LABELS.get(name)) or name.capitalize()
    return f"“{label}”"
