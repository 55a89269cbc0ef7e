"""Calls into the core, made in worker processes so that the window stays live and outlives a crash."""
