"""`bootfit prune`: run where the service's database can be reached."""

import re
import time

import click

from bootfit.cli.commands import Command

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


def _age(_context: click.Context, _option: click.Parameter, text: str) -> float:
    if found := re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(_SECONDS)})?", text.strip()):
        return float(found[1]) * _SECONDS[found[2] or "d"]
    raise click.BadParameter(f"{text!r:.80} is no age. Give days, or a number with s, min, h, d or w: 30d.")


@click.command(cls=Command)
@click.option("--older-than", required=True, metavar="AGE", callback=_age, help="Such as 30d, 12h or 8w.")
def prune(older_than: float) -> None:
    """Free old replicates, deliveries and unused datasets. Results and each name's newest version stay."""
    from bootfit.cli.opening import open_database, read_settings
    from bootfit.store import pruning

    freed = pruning.prune(open_database(read_settings()), time.time() - older_than)
    click.echo(f"Jobs whose replicates were freed: {freed.jobs:,}. Datasets deleted: {freed.datasets:,}.")
