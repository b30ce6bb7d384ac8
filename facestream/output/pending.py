"""The registry of this process's uncommitted outputs. It has no heavy imports, so start-up can use it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from facestream.output.atomic import AtomicOutput

PENDING_OUTPUTS: set["AtomicOutput"] = set()
