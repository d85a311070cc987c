"""One module per polling rule. `nextpoll.polling.registry` gives each its names."""
