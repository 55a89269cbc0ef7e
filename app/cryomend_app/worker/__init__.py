"""The worker processes, and the tasks that they run."""
