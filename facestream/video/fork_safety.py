"""Keeps a forked child from freeing FFmpeg objects whose worker threads exist only in the parent.

Freeing a threaded decoder or filter graph joins its threads, which in the child never returns.
"""

import ctypes
import os
from weakref import WeakSet

_owners: WeakSet[object] = WeakSet()


def register_thread_owner(owner: object) -> None:
    """Leak the attributes of `owner` in any child that is forked while `owner` is alive."""
    _owners.add(owner)


def _leak_inherited_objects() -> None:
    for owner in _owners:
        # A reference held by Python would be released at interpreter exit.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(list(vars(owner).values())))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leak_inherited_objects)
