"""Live polling: schedules, poll logs, health and push subscriptions."""
