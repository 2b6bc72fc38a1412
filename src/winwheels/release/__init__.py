"""A release: the builds that a set lists, and a folder of their wheels with proofs and an index."""
