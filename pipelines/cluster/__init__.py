"""Runs on several machines, when NEXTPOLL_BROKER_URL is set. Only ``executor`` loads without it."""
