"""dlib's face recognition network (Davis King, public domain) in PyTorch, so that it can label augmented batches."""

import re
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tools.train.faces.tensors import make_pixel_grid, sample_images, to_tensor

CHIP_SIZE = 150
# The outer and inner corners of the left and right eye, and the base of the nose; and where dlib aligns them to.
ALIGNED_LANDMARKS = [45, 42, 36, 39, 33]
_UNIT_POINTS = np.array([0.8596 + 0.2135j, 0.6461 + 0.2290j, 0.1206 + 0.2137j, 0.3341 + 0.2291j, 0.4901 + 0.6278j])
CHIP_POINTS = (_UNIT_POINTS + 0.25 + 0.25j) / 1.5 * CHIP_SIZE
CHANNEL_MEANS = [122.782, 117.001, 104.298]
# The residual blocks' channels. A block halves the resolution where it is negated here.
BLOCK_CHANNELS = [32, 32, 32, -64, 64, 64, 64, -128, 128, 128, -256, 256, 256, -256]


def convert_dlib_model(model_path: Path, output_path: Path) -> None:
    """Save the parameters of `dlib_face_recognition_resnet_model_v1.dat`, with each affine layer folded in."""
    content = model_path.read_bytes()

    def read_tensor(position: int, header_length: int) -> np.ndarray:
        integers = []  # each is a byte count, and then that many bytes
        for _ in range(header_length):
            integers.append(int.from_bytes(content[position + 1 : position + 1 + content[position]], "little"))
            position += 1 + content[position]
        return np.frombuffer(content, "<f4", np.prod(integers[-4:]), position)

    convolutions, affines = (
        [read_tensor(match.end(), 5) for match in re.finditer(name, content)] for name in (b"con_4", b"affine_")
    )
    arrays = {"projection": read_tensor(content.index(b"fc_2") + 4, 7).reshape(256, 128)}
    for index, (parameters, affine) in enumerate(zip(convolutions, affines, strict=True)):
        gain, shift = affine.reshape(2, -1)
        kernel_size = 3 if index else 7
        weight = parameters[: -len(gain)].reshape(len(gain), -1, kernel_size, kernel_size)
        arrays[f"weight{index}"] = np.float16(weight * gain[:, None, None, None])
        arrays[f"bias{index}"] = parameters[-len(gain) :] * gain + shift
    np.savez(output_path, **arrays)


class RecognitionTeacher:
    def __init__(self, path: Path) -> None:
        self._dtype = torch.float16 if torch.cuda.is_available() else torch.float32
        self._arrays = {name: to_tensor(array).to(self._dtype) for name, array in np.load(path).items()}
        self._arrays |= {
            name: array.contiguous(memory_format=torch.channels_last)
            for name, array in self._arrays.items()
            if array.ndim == 4
        }
        self._landmark_indices, self._channel_means = to_tensor(ALIGNED_LANDMARKS), to_tensor(CHANNEL_MEANS)
        self._centred_points = to_tensor(CHIP_POINTS - CHIP_POINTS.mean())

    def compute_embeddings(self, images: Tensor, landmarks: Tensor) -> Tensor:
        """Return the 128 values for each grey image's face."""
        points, template = landmarks[:, self._landmark_indices], self._centred_points
        axes = (points * template.conj()).sum(1) / (template.abs() ** 2).sum()
        offsets = make_pixel_grid(CHIP_SIZE) - complex(CHIP_POINTS.mean())
        return self.embed_chips(sample_images(images, points.mean(1)[:, None, None] + axes[:, None, None] * offsets))

    def embed_chips(self, chips: Tensor) -> Tensor:
        features = ((chips[..., None] - self._channel_means) / 256).to(self._dtype).permute(0, 3, 1, 2)
        features = functional.max_pool2d(self._convolve(features, 0, 2).relu_(), 3, 2)
        for index, channels in enumerate(BLOCK_CHANNELS):
            branch = self._convolve(
                self._convolve(features, 2 * index + 1, 2 if channels < 0 else 1).relu_(), 2 * index + 2, 1
            )
            if channels < 0:  # dlib adds tensors of different shapes by padding both with zeros
                features = functional.avg_pool2d(features, 2)
                growth = features.shape[2] - branch.shape[2]
                branch = functional.pad(branch, (0, growth, 0, growth))
                features = functional.pad(features, (0, 0, 0, 0, 0, branch.shape[1] - features.shape[1]))
            features = (features + branch).relu_()
        return (features.mean((2, 3)) @ self._arrays["projection"]).float()

    def _convolve(self, features: Tensor, index: int, stride: int) -> Tensor:
        return torch.conv2d(
            features, self._arrays[f"weight{index}"], self._arrays[f"bias{index}"], stride, 1 if stride == 1 else 0
        )
