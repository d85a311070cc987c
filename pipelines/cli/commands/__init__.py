"""One module per feature, each with a Typer ``app``.

``--help`` imports them all, so they import everything else inside their functions.
"""
