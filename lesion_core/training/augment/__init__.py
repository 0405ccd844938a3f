"""Augmentation: geometric, photometric, and whole scenes."""
