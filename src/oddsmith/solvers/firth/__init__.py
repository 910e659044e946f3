"""Firth's bias reduction: its objective, the climb to a maximum, and the search for the highest."""
