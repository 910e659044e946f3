"""The table interface: from a file or a frame to a fitted, saved and exported model."""
