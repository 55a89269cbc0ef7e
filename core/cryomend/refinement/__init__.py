"""The moves that improve a model, and the protocol that orders them."""
