"""Synthetic images with exact masks, for examples and tests. They show no real patient."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from lesion_core.io.labels.masks import encode_mask
from lesion_core.types.geometry import Box, Size

Shape = Literal["round", "lobed", "crescent", "ring"]
Rendered = tuple[np.ndarray, np.ndarray]  # an RGB image and its boolean mask

_SMALL = Size(256, 192)


def dermoscopy(seed: int, size: Size = _SMALL, shape: Shape | None = "round") -> Rendered:
    """One pigmented lesion on skin or, without a shape, plain skin."""
    random = np.random.default_rng(seed)
    skin = np.array([222, 178, 160]) * random.uniform(0.8, 1.05) + random.uniform(-8, 8, 3)
    image = _surface(skin, size, random)
    if shape is None:
        return _photograph(image, random), np.zeros(image.shape[:2], bool)
    radius = min(size) * random.uniform(0.2, 0.32)
    centre = np.array(size) * random.uniform(0.43, 0.57, 2)
    mask = _shape_mask(shape, Box.around(centre, 2.3 * radius, 2 * radius), size, random)
    pigment = np.array([128, 80, 56]) * random.uniform(0.65, 1.15)
    network = np.exp(-((_texture(size, 70, random) / 0.6) ** 2))
    mottling = 1 + 0.13 * _texture(size, 9, random) + 0.07 * _texture(size, 30, random)
    lesion = pigment * (mottling - 0.2 * network)[..., None]
    return _photograph(_blend(image, lesion, mask, radius / 22), random), mask


def oral(seed: int, size: Size = _SMALL) -> Rendered:
    """Two to four pale patches on mucosa, some with holes, as in photos of leukoplakia."""
    random = np.random.default_rng(seed)
    image = _surface(np.array([190, 95, 100]) + random.uniform(-18, 18, 3), size, random)
    image *= 1 + 0.08 * _texture(size, 4, random)[..., None]
    mask = np.zeros(image.shape[:2], bool)
    shapes: list[Shape] = ["round", "lobed", "ring"]
    for cell in random.choice(6, random.integers(2, 5), replace=False):
        centre = (np.array([cell % 3, cell // 3]) + random.uniform(0.42, 0.58, 2)) / (3, 2) * size
        radii = min(size.width / 3, size.height / 2) * random.uniform(0.2, 0.32, 2)
        shape = shapes[random.integers(len(shapes))]
        mask |= _shape_mask(shape, Box.around(centre, *2 * radii), size, random)
    patch = np.array([228, 196, 196]) * (1 + 0.05 * _texture(size, 40, random))[..., None]
    plaque = image + (patch - image) * random.uniform(0.5, 0.9)
    return _photograph(_blend(image, plaque, mask, min(size) / 150), random), mask


def write_dataset(folder: Path, draw: Callable[[int], Rendered], seeds: range) -> None:
    """Write `images/` and `masks/` as `lesion-train` and `lesion-eval` read them."""
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        image, mask = draw(seed)
        Image.fromarray(image).save(folder / f"images/synthetic_{seed}.jpg", quality=92)
        (folder / f"masks/synthetic_{seed}.png").write_bytes(encode_mask(mask))


def _texture(size: Size, cells: int, random: Generator) -> np.ndarray:
    """Smooth noise with about `cells` bumps across the image."""
    grid = random.normal(size=(max(2, cells * size.height // size.width), cells))
    return cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC)


def _surface(colour: np.ndarray, size: Size, random: Generator) -> np.ndarray:
    shading = 1 + 0.02 * _texture(size, 5, random) + 0.008 * _texture(size, 90, random)
    flush = _texture(size, 16, random)[..., None] * (0, 2.0, 1.6)
    return colour * shading[..., None] - flush


def _shape_mask(shape: Shape, box: Box, size: Size, random: Generator) -> np.ndarray:
    y, x = np.mgrid[: size.height, : size.width]
    point = (x - box.centre[0]) * 2 / box.width + 1j * (y - box.centre[1]) * 2 / box.height
    point *= np.exp(1j * random.uniform(0, 2 * np.pi))
    angle = np.angle(point)
    edge = 1 + sum(0.1 / k * np.sin(k * angle + random.uniform(0, 7)) for k in range(2, 12))
    if shape == "lobed":
        edge = 0.9 * edge + 0.3 * np.sin(random.integers(3, 6) * angle)
    mask = np.abs(point) < edge
    if shape == "crescent":
        mask &= np.abs(point - 0.6) > 0.75
    if shape == "ring":
        mask &= np.abs(point - 0.1) > 0.35
    return mask


def _blend(under: np.ndarray, over: np.ndarray, mask: np.ndarray, softness: float) -> np.ndarray:
    opacity = cv2.GaussianBlur(mask.astype(float), (0, 0), softness)[..., None]
    return under + (over - under) * opacity


def _photograph(image: np.ndarray, random: Generator) -> np.ndarray:
    height, width = image.shape[:2]
    falloff = np.linspace(-1, 1, width) ** 2 + np.linspace(-1, 1, height)[:, None] ** 2
    lit = image * (1 - 0.07 * falloff[..., None]) + random.normal(0, 1.5, image.shape)
    return lit.clip(0, 255).astype(np.uint8)
