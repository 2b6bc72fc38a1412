"""Takes a plan through the stages, and looks after what they leave on the disk."""
