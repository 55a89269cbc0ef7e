"""The protocol that orders the engine's steps, and its rounds."""
