"""Compiling on other machines."""
