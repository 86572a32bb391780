"""Aligning pictures to a fraction of a pixel, for planes and for measuring."""
