"""Rebuilding the public training data from its manifest. Only ``lockon data`` loads this."""
