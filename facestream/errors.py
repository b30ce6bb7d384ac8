"""Exception types.

Each message is one line that names the file and the cause. It puts a Python parameter's name in backticks, which
the command line replaces with that parameter's flag.
"""


class FacestreamError(Exception):
    """Base class of all facestream exceptions."""


class InputError(FacestreamError):
    """An input cannot be opened or decoded."""


class DamagedInputError(InputError):
    """An input is truncated or corrupt. Raised after all decodable frames have been delivered."""


class OutputError(FacestreamError):
    """An output cannot be written."""


class CsvWarning(UserWarning):
    """Part of a CSV is ignored."""


def escape_control_characters(text: str) -> str:
    """Escape non-printable characters, so that a file name cannot inject line breaks or terminal sequences."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
