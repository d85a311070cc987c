"""Thin Dagster assets and checks, which name their inputs and call the layers below."""
