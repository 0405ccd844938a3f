"""The data model: geometry, images, masks and results. It reads no file."""
