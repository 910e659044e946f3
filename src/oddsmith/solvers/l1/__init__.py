"""Fits under an L1 penalty or bounds: proximal Newton, and an active-set method to finish it."""
