"""Quick cues for tracking: the camera's shift, moving spots, and matches of pixels and colours."""
