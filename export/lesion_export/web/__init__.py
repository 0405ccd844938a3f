"""A static page that runs a standalone file on the visitor's own device."""

from lesion_export.web.page import write_page

__all__ = ["write_page"]
