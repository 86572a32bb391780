"""Exports for video editors: a picture pinned to a target, and keyframes that do the same."""
