"""Extensions to click: option groups in the help, and conversion of options to dataclasses."""

import inspect
import warnings
from collections.abc import Callable
from functools import wraps
from itertools import groupby
from typing import Any

import click

from facestream.errors import CsvWarning, escape_control_characters

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]


class GroupedOption(click.Option):
    """An option that the help lists under the heading `group`."""

    def __init__(self, *arguments: Any, group: str, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.group = group


class Command(click.Command):
    """A command whose help lists `GroupedOption`s by group, and whose callback returns the exit status."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [parameter for parameter in self.params if isinstance(parameter, GroupedOption)]
        for title, group in groupby(options, lambda option: option.group):
            with formatter.section(title):
                formatter.write_dl([record for option in group if (record := option.get_help_record(ctx))])

    def invoke(self, ctx: click.Context) -> None:
        """Print each distinct `CsvWarning` after a success, so that a failure stays one line."""
        with warnings.catch_warnings(action="always", category=CsvWarning):
            messages, show_warning = dict[str, None](), warnings.showwarning

            def collect_warning(message: Warning | str, category: type[Warning], *location: Any) -> None:
                if category is CsvWarning:
                    messages[str(message)] = None
                else:
                    show_warning(message, category, *location)

            warnings.showwarning = collect_warning  # type: ignore[assignment]
            exit_status = super().invoke(ctx)
        for message in () if exit_status else messages:
            click.echo(escape_control_characters(f"facestream: {message}"), err=True)
        raise SystemExit(exit_status)


def add_option_group(title: str, *options: Callable[..., Decorator]) -> Decorator:
    """Add `options`, each a partial application of `click.option`, under the help heading `title`."""

    def decorate_callback(callback: Callback) -> Callback:
        for option in reversed(options):
            callback = option(cls=GroupedOption, group=title)(callback)
        return callback

    return decorate_callback


def convert_options(**builders: Callback) -> Decorator:
    """Replace the options that each builder takes as parameters with its result, under its keyword.

    A builder's parameter that is no option of the command raises `KeyError`, and an option that neither a
    builder nor the callback takes raises `TypeError`. So no option can silently fall back to a default.
    """

    def decorate_callback(callback: Callback) -> Callback:
        @wraps(callback)
        def invoke_callback(**values: Any) -> Any:
            arguments = dict(values)
            for keyword, build in builders.items():
                names = inspect.signature(build).parameters
                arguments = {name: value for name, value in arguments.items() if name not in names}
                arguments[keyword] = build(**{name: values[name] for name in names})
            return callback(**arguments)

        return invoke_callback

    return decorate_callback
