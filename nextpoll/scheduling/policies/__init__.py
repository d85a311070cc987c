"""One module per polling rule. `nextpoll.scheduling.registry` gives each its names."""
