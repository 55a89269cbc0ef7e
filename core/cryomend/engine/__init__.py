"""A model prepared for the energy, its tiles, and the steps that every change of shape is made of."""
