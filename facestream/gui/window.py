"""A pygame window that displays images and reports key presses."""

import os
import sys

import numpy as np

from facestream.errors import OutputError
from facestream.geometry import Pixels
from facestream.render.overlay import ANCHOR_COLOUR, PALETTE

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # pygame prints it to stdout, which may carry a CSV
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
if sys.platform == "linux" and "WAYLAND_DISPLAY" not in os.environ:
    os.environ.setdefault("SDL_VIDEODRIVER", "x11")  # else SDL falls back to an offscreen driver
    os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")  # OpenGL would only add a copy

import pygame

CLOSED, EXPOSED = "closed", "exposed"  # window events, reported like key names
_MIN_SIZE, _DEFAULT_SIZE = (320, 240), (960, 540)
_SHORTCUT_MODIFIERS = pygame.KMOD_CTRL | pygame.KMOD_ALT | pygame.KMOD_GUI  # as in Alt+Tab, which is the desktop's


class Window:
    def __init__(self, error_hint: str) -> None:
        """Open the window. Without a display, raise OutputError with `error_hint` in its message."""
        try:
            pygame.display.init()
            self._window = pygame.Window("facestream", _DEFAULT_SIZE, resizable=True)
        except pygame.error as error:
            raise OutputError(f"there is no display for a window; {error_hint}") from error
        self._window.minimum_size = _MIN_SIZE
        self._window.set_icon(_create_icon())
        self.is_full_screen = False

    @property
    def size(self) -> tuple[int, int]:
        width, height = self._window.size
        return width, height

    def set_title(self, title: str) -> None:
        self._window.title = f"facestream: {title}"

    def fit_to_image(self, width: float, height: float) -> None:
        """Resize to the image size, limited by the default height and the desktop size."""
        desktop_width, desktop_height = pygame.display.get_desktop_sizes()[0]
        scale = min(max(1, _DEFAULT_SIZE[1] / height), 0.9 * desktop_width / width, 0.85 * desktop_height / height)
        if not self.is_full_screen:
            self._window.size = round(width * scale), round(height * scale)
            self._window.position = pygame.WINDOWPOS_CENTERED

    def compute_fitting_size(self, width: float, height: float, sidebar: Pixels | None) -> tuple[int, int]:
        """Return the largest size with the aspect ratio `width` / `height` that fits beside `sidebar`."""
        window_width, window_height = self._window.size
        scale = min((window_width - (0 if sidebar is None else sidebar.shape[1])) / width, window_height / height)
        return max(2, round(width * scale)), max(2, round(height * scale))

    def create_blank_image(self) -> Pixels:
        return np.full((*self._window.size[::-1], 4), 24, np.uint8)

    def show_image(self, image: Pixels, sidebar: Pixels | None) -> None:
        """Display the BGRA `sidebar` at the right edge, and the BGRA `image` centred in the remaining area."""
        surface, image_surface = self._window.get_surface(), _wrap_image(image)
        area = surface.get_rect()
        if image_surface.get_size() != area.size:
            surface.fill(0)
        if sidebar is not None:
            area.width -= sidebar.shape[1]
            surface.blit(_wrap_image(sidebar), area.topright)
        surface.blit(image_surface, image_surface.get_rect(center=area.center))
        self._window.flip()

    def poll_keys(self) -> list[str]:
        """Return the key presses and window events since the previous call."""
        names = []
        for event in pygame.event.get():
            if event.type == pygame.KEYDOWN and not event.mod & _SHORTCUT_MODIFIERS:
                # Use the scancode, since some keyboard layouts need Shift for digits.
                digit = event.scancode - pygame.KSCAN_1 + 1
                names.append(str(digit) if 1 <= digit <= 9 else pygame.key.name(event.key))
            elif event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                names.append(CLOSED)
            elif event.type in (pygame.WINDOWEXPOSED, pygame.WINDOWSIZECHANGED):
                names.append(EXPOSED)
        return names

    def toggle_full_screen(self) -> None:
        self.is_full_screen = not self.is_full_screen
        if self.is_full_screen:
            self._window.set_fullscreen(desktop=True)
        else:
            self._window.set_windowed()

    def close(self) -> None:
        self._window.destroy()
        pygame.display.quit()


def _wrap_image(image: Pixels) -> pygame.Surface:
    surface = pygame.image.frombuffer(image.data, (image.shape[1], image.shape[0]), "BGRA")
    surface.set_alpha(None)
    return surface


def _create_icon() -> pygame.Surface:
    icon = pygame.Surface((64, 64), pygame.SRCALPHA)
    pygame.draw.rect(icon, (24, 24, 24), icon.get_rect(), border_radius=12)
    pygame.draw.arc(icon, PALETTE[0], (9, -22, 46, 80), np.pi, 2 * np.pi, 4)
    for anchor in (23, 17), (41, 17), (32, 39):
        pygame.draw.circle(icon, ANCHOR_COLOUR, anchor, 4)
    return icon
