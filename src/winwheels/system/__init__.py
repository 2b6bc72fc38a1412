"""Plumbing that knows nothing of builds: files, processes, text, and where things go."""
