"""Coordinate ascent on the dual of a ridge, which finds a close start on sparse rows."""
