"""Decides what an old build tree may keep, so that it gives the wheel of a build from nothing."""
