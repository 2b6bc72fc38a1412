"""Programs that builds and smoke tests run: found or installed, and checked."""
