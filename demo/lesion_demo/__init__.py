"""The browser demo: every method side by side."""

GRACE_SECONDS = 120  # for which the files of a page that has gone silent are kept
