"""Data sets: finding images and their labels, checking them, and splitting them."""

from lesion_core.data.dataset import Dataset
from lesion_core.data.labelled import Labelled, MaskFile
from lesion_core.data.layout import Layout

__all__ = ["Dataset", "Labelled", "Layout", "MaskFile"]
