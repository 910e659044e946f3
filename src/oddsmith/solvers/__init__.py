"""Minimising an objective. Solvers return coefficients and a status, and never print or warn."""
