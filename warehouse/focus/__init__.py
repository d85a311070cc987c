"""Topics of focused crawls, with their questions and answers."""
