"""The commands, and the task graph that they form."""
