"""Stores story trees, keeps them current, and searches them."""
