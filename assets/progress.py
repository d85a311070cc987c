"""Tells the person who waits how far a step has come, in the UI and in the terminal."""

import dagster as dg

from nextpoll import terminal

Context = dg.AssetExecutionContext | dg.OpExecutionContext | dg.AssetCheckExecutionContext


def say(context: Context, message: str) -> None:
    context.log.info(message)
    terminal.say(message)


def warn(context: Context, message: str) -> None:
    context.log.warning(message)
    terminal.warn(message)
