"""The polling study, from a snapshot of posts to a plan and a report."""
