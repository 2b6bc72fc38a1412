"""Turns a request into a frozen plan. Nothing here changes a file."""
