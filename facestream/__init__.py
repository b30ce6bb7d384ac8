"""Tracks the chin and cheek contour, the eyes and the mouth in video. See `track` and `Tracker`."""

from importlib import import_module as _import_module

import lazy_loader

# __init__.pyi lists the exports. They are imported on first use, so that `--help` does not import numba.
_load_export, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__:
        _import_module("cv2")  # on Linux, `cv2.imshow` hangs if av is imported before it
    return _load_export(name)
