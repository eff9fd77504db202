"""Refusals name the API's fields and routes. A page names its own controls in their place."""

import re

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
    r" (GET /v1/\w+ lists [\w ]+|Upload it to /v1/datasets)\.$": "",
}


def on_screen(detail: str) -> str:
    for pattern, words in _ON_SCREEN.items():
        detail = re.sub(pattern, words, detail)
    return detail
