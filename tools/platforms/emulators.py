"""Installs conda-forge's Python and the wheels of another platform, and runs them under QEMU or Wine."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement

REPOSITORY_ROOT = Path(__file__).parents[2]
PYTHON_VERSION = "{}.{}".format(*sys.version_info)
_TEST_DISTRIBUTIONS = ["hypothesis", "pandas", "pytest", "scipy"]
_ARM_LIBRARY_ROOT = "/usr/aarch64-linux-gnu"  # from libc6-arm64-cross and libstdc++6-arm64-cross
_QEMU_MODELS = {"apple-m1": "max,pauth=off,sve=off", "cortex-a72": "cortex-a72"}  # by LLVM's CPU name


@dataclass(frozen=True)
class Interpreter:
    """A Python that imports this checkout."""

    name: str
    command: Sequence[str | Path]
    environment: dict[str, str] = field(default_factory=dict)

    def run_python(self, *arguments: str | Path, working_directory: Path = REPOSITORY_ROOT) -> int:
        """Run Python with `arguments`, and return its exit status."""
        # Through a pipe, since Python under Wine cannot start with a standard stream that is a Linux file.
        with subprocess.Popen(
            [*self.command, *arguments],
            cwd=working_directory,
            env=os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)} | self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            while output := process.stdout.read1():
                sys.stdout.buffer.write(output)
                sys.stdout.flush()
        return process.returncode


HOST_PYTHON = Interpreter("host", [sys.executable])


def create_qemu_python(directory: Path, cpu_name: str) -> Interpreter:
    """Return a Linux AArch64 Python whose kernels are compiled for `cpu_name`."""
    prefix = directory / "python"
    wheel_platforms = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(24, 35))]
    _install_python(prefix, "linux-aarch64", f"lib/python{PYTHON_VERSION}/site-packages", wheel_platforms)
    # The script becomes `sys.executable`, so that subprocesses are emulated without binfmt_misc.
    launcher = prefix / f"bin/python-{cpu_name}"
    command = ["qemu-aarch64-static", "-L", _ARM_LIBRARY_ROOT, "-cpu", _QEMU_MODELS[cpu_name], "-0", launcher]
    command.append(prefix / f"bin/python{PYTHON_VERSION}")
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    launcher.chmod(0o755)
    environment = {"NUMBA_CPU_NAME": cpu_name, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(directory / "kernels")}
    return Interpreter(cpu_name, [launcher], environment)


def create_wine_python(directory: Path) -> Interpreter:
    """Return a Windows x64 Python in a Wine prefix of its own."""
    prefix = directory / "python"
    _install_python(prefix, "win-64", "Lib/site-packages", ["win_amd64"], ["colorama"])
    environment = {
        "WINEPREFIX": str(directory / "wine"),
        "WINEDEBUG": "-all",
        # Microsoft's C runtime, from conda-forge: Wine's lacks functions that NumPy calls. No .NET or HTML engine,
        # which Wine would offer to download, and no entries in the desktop's menus.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe=",
        "PYTHONPATH": f"Z:{REPOSITORY_ROOT}",  # Wine maps Z: to the root directory
        "NUMBA_CACHE_DIR": f"Z:{directory / 'kernels'}",
    }
    if data_directory := os.environ.get("FACESTREAM_DATA"):
        environment["FACESTREAM_DATA"] = f"Z:{Path(data_directory).resolve()}"
    if not (directory / "wine").exists():
        subprocess.run(["wine", "winecfg", "-v", "win10"], env=os.environ | environment, check=True)
    return Interpreter("Wine", ["wine", prefix / "python.exe"], environment)


def _install_python(
    prefix: Path,
    conda_platform: str,
    site_directory: str,
    wheel_platforms: Sequence[str],
    extra_requirements: Sequence[str] = (),
) -> None:
    """Install Python with the host's versions of the dependencies, unless `prefix` has these already."""
    dependencies = [Requirement(line) for line in requires("facestream")]
    names = [dependency.name for dependency in dependencies if not dependency.marker or dependency.marker.evaluate()]
    requirements = [f"{name}=={version(name)}" for name in names + _TEST_DISTRIBUTIONS] + list(extra_requirements)
    record_path, record = prefix / "requirements.txt", "\n".join([f"# Python {PYTHON_VERSION}", *requirements])
    if record_path.exists() and record_path.read_text() == record:
        return
    conda_options = ["-q", "-y", "--override-channels", "-c", "conda-forge", "--platform", conda_platform]
    subprocess.run(["micromamba", "create", *conda_options, "-p", prefix, f"python={PYTHON_VERSION}"], check=True)
    pip_options = ["-q", "--upgrade", "--only-binary", ":all:", "--target", prefix / site_directory]
    pip_options += [f"--platform={platform}" for platform in wheel_platforms]
    subprocess.run([sys.executable, "-m", "pip", "install", *pip_options, *requirements], check=True)
    # PYTHONPATH supplies the package, but not the version that it writes to its outputs.
    metadata_directory = prefix / site_directory / "facestream.dist-info"
    metadata_directory.mkdir(exist_ok=True)
    (metadata_directory / "METADATA").write_text(f"Name: facestream\nVersion: {version('facestream')}\n")
    record_path.write_text(record)
