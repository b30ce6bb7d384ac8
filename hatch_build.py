"""Sets the dependencies at build time, so that installing from source keeps the OpenCV that is already installed.

OpenCV's four distributions all install `cv2/`, so a second one overwrites the first, and a requirement cannot name
alternatives. pip runs this hook with the target environment's interpreter.
"""

import site
import sys
from importlib.metadata import distributions

from hatchling.metadata.plugin.interface import MetadataHookInterface

OPENCV_DISTRIBUTIONS = (
    "opencv-contrib-python",
    "opencv-python",
    "opencv-contrib-python-headless",
    "opencv-python-headless",
)


def find_installed_opencv() -> str | None:
    """Return the first of `OPENCV_DISTRIBUTIONS` in the site directories, which build isolation hides from imports."""
    directories = site.getsitepackages() + ([site.getusersitepackages()] if sys.prefix == sys.base_prefix else [])
    return next((name for name in OPENCV_DISTRIBUTIONS if list(distributions(name=name, path=directories))), None)


class DependencyHook(MetadataHookInterface):
    def update(self, metadata: dict) -> None:
        installed_name, version = find_installed_opencv(), self.config["opencv-version"]
        # Only on Linux does the build with `imshow` need system libraries: libGL, GLib and libxcb.
        default_requirements = [
            f"opencv-python{version}; sys_platform != 'linux'",
            f"opencv-python-headless{version}; sys_platform == 'linux'",
        ]
        opencv_requirements = [f"{installed_name}{version}"] if installed_name else default_requirements
        metadata["dependencies"] = self.config["dependencies"] + opencv_requirements
