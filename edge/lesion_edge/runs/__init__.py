"""Segmenting folders and videos into a results folder."""
