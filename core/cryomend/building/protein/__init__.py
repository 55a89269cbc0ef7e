"""Proposals for chains of amino acids."""
