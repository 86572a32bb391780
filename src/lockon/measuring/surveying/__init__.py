"""Reading a video for what measuring needs: the camera, its lens, and where each target is."""
