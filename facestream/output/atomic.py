"""Atomic outputs: each is written to a temporary file and then renamed, so that no partial file looks complete."""

import errno
import itertools
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

import av

from facestream.errors import OutputError
from facestream.output.pending import PENDING_OUTPUTS

STANDARD_OUTPUT = Path("-")
_MASK_NAME_PATTERN = re.compile(r"mask\d{6,}\.png")
_MAX_LINE_LENGTH = 1 << 22
_LOCK_ATTEMPTS, _LOCK_RETRY_INTERVAL = 50, 0.01  # seconds

FileState = tuple[int, int, int] | None  # inode, size and modification time; None if the file is absent


def is_stream(path: Path) -> bool:
    """Whether `path` is standard output, a pipe or a device, which is written directly and never replaced."""
    return path == STANDARD_OUTPUT or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert OS and FFmpeg errors, except `BrokenPipeError`, to an `OutputError` that names `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, av.FFmpegError) as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and path == STANDARD_OUTPUT:
            import _winapi
            import msvcrt

            # The C runtime reports a closed pipe as EINVAL, which has other causes too. This raises BrokenPipeError.
            _winapi.WriteFile(msvcrt.get_osfhandle(1), b"")
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error


def create_directory(directory: Path | None) -> None:
    if directory:
        with translate_write_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)


def format_mask_name(frame_index: int) -> str:
    return f"mask{frame_index:06}.png"


def is_mask_directory(path: Path) -> bool:
    """Whether `path` is a directory that contains only mask PNGs, and so may be replaced."""
    return path.is_dir() and all(_MASK_NAME_PATTERN.fullmatch(entry.name) for entry in path.iterdir())


def validate_output_paths(
    outputs: Iterable[Path], inputs: Iterable[str | Path], overwrite: bool, directories: Container[Path] = ()
) -> None:
    """Raise `OutputError` for outputs that would destroy data. `directories` are the outputs that are not files."""
    output_keys: set[object] = set()
    input_identities = {_get_file_identity(path) for path in inputs} | {
        _get_file_identity(0),
        None,
    }  # 0 is standard input
    for path in outputs:
        with translate_write_errors(path):
            identity = None if is_stream(path) else _get_file_identity(path)
            if (key := identity or os.path.normcase(os.path.realpath(path))) in output_keys:
                raise OutputError(f"{path}: two outputs would have this name")
            output_keys.add(key)
            if not identity:
                continue
            entries = list(path.iterdir()) if path in directories and path.is_dir() else []
            if any(entry and entry in input_identities for entry in (identity, *map(_get_file_identity, entries))):
                raise OutputError(f"{path}: {'contains' if entries else 'is'} an input, and is never overwritten")
            if path in directories and not is_mask_directory(path):
                raise OutputError(f"{path}: exists, and is not a directory of masks; name a new one")
            if path.is_dir() and path not in directories:
                raise OutputError(f"{path}: is a directory; name a file")
            if not overwrite and (entries or not path.is_dir()):
                raise OutputError(f"{path}: exists; use `overwrite` to replace it")
            if not os.access(path, os.W_OK):
                raise OutputError(f"{path}: is write-protected")
            if _is_locked(path):
                raise OutputError(f"{path}: is open in another program; close it there")


def get_file_state(path: Path) -> FileState:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_locked(path: Path) -> bool:
    """Whether another program denies write access, as Excel does on Windows. `os.access` does not show that."""
    try:
        if path.is_file():
            path.open("r+b").close()
    except PermissionError:
        return True
    return False


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Serialise the commits of concurrent runs, where the file system supports `flock`."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(directory, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                for _ in range(_LOCK_ATTEMPTS):  # bounded, since another program may hold the lock indefinitely
                    with suppress(BlockingIOError):
                        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    time.sleep(_LOCK_RETRY_INTERVAL)
        yield


def _get_file_identity(file: str | Path | int) -> tuple[int, int] | None:
    """Return the device and inode numbers, which all links to one file share."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


class AtomicOutput:
    """An output that is written to `temporary_path`, and renamed to `path` when it is committed.

    Parameters
    ----------
    path : Path
        A file, a directory of masks, or a stream. A stream is written directly.
    initial_states : mapping of Path to FileState, optional
        The state of `path` when the run began; by default its present state. A file that has changed
        since then is never replaced.

    Examples
    --------
    >>> with AtomicOutput(Path("notes.txt")).open_transaction() as file:
    ...     file.write("complete")
    """

    def __init__(self, path: Path, initial_states: Mapping[Path, FileState] | None = None) -> None:
        self.path, self.is_stream = path, is_stream(path)
        self._initial_states = initial_states or {}
        self._initial_state = self._initial_states.get(path, get_file_state(path))
        self.has_frames: bool | None = None  # None to decide by the size of the temporary file
        self._target = Path(os.path.realpath(path))  # resolved, so that a symbolic link's target is replaced
        # Truncated, so that the suffix cannot exceed the file system's limit on name length.
        temporary_name = f"{self._target.name[:48]}.{secrets.token_hex(4)}.part"
        self.temporary_path = path if self.is_stream else self._target.parent / temporary_name
        PENDING_OUTPUTS.add(self)

    def has_results(self) -> bool:
        """Whether the temporary file holds results that a stopped run must keep."""
        state = get_file_state(self.temporary_path)
        return bool(state and state[1]) if self.has_frames is None else self.has_frames

    @property
    def url(self) -> str:
        """The FFmpeg URL of `temporary_path`. Its explicit protocol keeps a file name from selecting another."""
        return "pipe:1" if self.path == STANDARD_OUTPUT else f"file:{self.temporary_path}"

    def open_text(self) -> TextIO:
        with translate_write_errors(self.path):
            file = os.dup(1) if self.path == STANDARD_OUTPUT else self.temporary_path
            return open(file, "w", encoding="utf-8", newline="")  # noqa: PTH123

    @contextmanager
    def open_transaction(self) -> Iterator[TextIO]:
        """Open the output, commit it when the block ends, and discard it if the block raises."""
        self.has_frames = False
        try:
            with translate_write_errors(self.path), self.open_text() as file:
                yield file
            self.commit_output()
        finally:
            self.discard_output()

    def write_atomically(self, data: bytes) -> None:
        with self.open_transaction() as file:
            file.buffer.write(data)

    def resolve_final_path(self, complete: bool, force_partial_name: bool = False) -> None:
        """Give an incomplete output a .partial name if it would replace a file, or if `force_partial_name`."""
        if not self.is_stream and not complete and (force_partial_name or self.path.exists()):
            self.rename_target("partial")

    def rename_target(self, label: str) -> None:
        """Change `path` to the first unused NAME.LABEL.EXT, with a number after `label` if necessary."""
        path = self.path if self.path.name else self._target
        names = (path.with_name(f"{path.stem}.{label}{number or ''}{path.suffix}") for number in itertools.count())
        self.set_target(next(name for name in names if not self._is_name_used(name)))

    def _is_name_used(self, path: Path) -> bool:
        return os.path.lexists(path)

    def set_target(self, path: Path) -> None:
        self.path = self._target = path
        self._initial_state = get_file_state(path)

    def commit_output(self) -> Path:
        """Rename the output to its final path, and return that. Raises as `commit_outputs` does."""
        commit_outputs([self])
        return self.path

    def find_conflict(self) -> str | None:
        """Return why the file at `path` must not or cannot be replaced."""
        if get_file_state(self._target) not in (None, self._initial_state):
            return f"{self.path}: another run or program wrote it during this run"
        return f"{self.path}: is open in another program" if _is_locked(self._target) else None

    def move_to_target(self) -> None:
        if self.temporary_path.is_dir() and is_mask_directory(self._target):
            self._replace_directory_contents()
        else:
            with suppress(OSError):  # preserve the permissions of the file that is replaced
                shutil.copymode(self._target, self.temporary_path)
            self.temporary_path.replace(self._target)
        PENDING_OUTPUTS.discard(self)

    def _replace_directory_contents(self) -> None:
        """Keep the target directory itself, since it may be a shell's working directory."""
        for old_mask in list(self._target.iterdir()):
            old_mask.unlink()
        for new_mask in list(self.temporary_path.iterdir()):
            new_mask.replace(self._target / new_mask.name)
        self.temporary_path.rmdir()

    def truncate_to_last_line(self) -> None:
        if not self.is_stream:
            with suppress(OSError), self.temporary_path.open("r+b") as file:
                start = file.seek(max(file.seek(0, os.SEEK_END) - _MAX_LINE_LENGTH, 0))
                file.truncate(start + file.read().rfind(b"\n") + 1)

    def discard_output(self) -> None:
        if not self.is_stream:
            with suppress(OSError):
                shutil.rmtree(self.temporary_path) if self.temporary_path.is_dir() else self.temporary_path.unlink()
        PENDING_OUTPUTS.discard(self)


def commit_outputs(outputs: Sequence[AtomicOutput], sidecar: AtomicOutput | None = None) -> None:
    """Give one run's outputs their names. `sidecar` is the `NAME.json` of the first of `outputs`.

    If a name is locked, or was written by another process meanwhile, save the outputs as NAME.recovered.EXT and raise
    `OutputError`.
    """
    PENDING_OUTPUTS.difference_update(output for output in outputs if output.is_stream)
    if not (files := [output for output in outputs if not output.is_stream]):
        return
    recovered = []
    with _lock_directory(files[0].temporary_path.parent):
        conflict = next(filter(None, (file.find_conflict() for file in (*files, sidecar) if file)), None)
        for file in files:
            if not conflict:
                try:
                    file.move_to_target()
                except OSError as error:
                    conflict = f"{file.path}: cannot be replaced ({error.strerror})"
            if conflict:
                with translate_write_errors(file.path):
                    file.rename_target("recovered")
                    file.move_to_target()
                recovered.append(str(file.path))
            if sidecar and file is files[0]:
                if conflict:
                    sidecar.set_target(Path(f"{file.path}.json"))
                with translate_write_errors(sidecar.path):
                    sidecar.move_to_target()
    if conflict:
        raise OutputError(f"{conflict}; this run's results are in {', '.join(recovered)}")
