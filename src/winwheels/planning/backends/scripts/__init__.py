"""Scripts that run inside a build, in its own Python. They import nothing of winwheels."""
