"""Self-contained HTML reports: `page` and `charts` are the kit that all of them use."""
