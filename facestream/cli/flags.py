"""Translates the Python parameter names in library messages to the current command's flags."""

import re

import click

_PARAMETER_PATTERN = re.compile(r"(?<!\S)`(\w+)(=False)?`")


def translate_parameter_names(message: str) -> str:
    """Replace `max_faces` with --max-faces, and `show=False` with --no-show. Other text stays as it is."""
    context = click.get_current_context(silent=True)
    parameters = context.command.params if context else []
    options = {parameter.name: parameter for parameter in parameters if isinstance(parameter, click.Option)}

    def get_flag(match: re.Match[str]) -> str:
        option = options.get(match[1])
        flags = (option.secondary_opts if match[2] else option.opts) if option else []
        return max(flags, key=len, default=match[0])

    return _PARAMETER_PATTERN.sub(get_flag, message)
