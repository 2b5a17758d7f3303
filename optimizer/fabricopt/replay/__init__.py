"""Replays of serving pools: of a saved design, and of a plan while it is solved."""
