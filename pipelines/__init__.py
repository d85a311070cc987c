"""The entry points: jobs, schedules and sensors, the command line and the web app."""
