"""Minimising an objective. Solvers return coefficients, a status and a history; none prints or warns."""
