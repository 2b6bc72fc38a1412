"""A build's work folder: its stamps, its file times, and whose files are in its source tree."""
