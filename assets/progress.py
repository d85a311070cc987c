"""Tells the person who waits how far a step has come, in the UI and in the terminal."""

import sys

import dagster as dg

Context = dg.AssetExecutionContext | dg.OpExecutionContext | dg.AssetCheckExecutionContext


def say(context: Context, message: str) -> None:
    context.log.info(message)
    print(message, file=sys.stderr, flush=True)


def warn(context: Context, message: str) -> None:
    context.log.warning(message)
    print(f"Warning: {message}", file=sys.stderr, flush=True)
