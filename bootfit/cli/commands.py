"""Commands that refuse an option given twice, where click would keep the last."""

from collections import Counter

import click


class Command(click.Command):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        _, _, given = self.make_parser(context).parse_args(list(arguments))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                raise click.UsageError(f"{option.opts[0]} is given twice, but takes one value.", context)
        return super().parse_args(context, arguments)


class Group(click.Group):
    command_class = Command
