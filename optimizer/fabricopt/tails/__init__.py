"""Designs that pass their own replay: checking a winner, and correcting its capacities."""
