"""Planes: four corners, followed to a fraction of a pixel against their first view."""
