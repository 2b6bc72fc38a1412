"""The typed models of what users write and store, and the facts about CUDA and CPython."""
