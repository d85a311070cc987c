"""Jobs, schedules and sensors, one module per feature. Each is found by `definitions`."""
