"""Ways to find what may be the target. Each gives detections, and none changes a track."""
