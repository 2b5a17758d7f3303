"""Queueing formulas for a replica whose requests arrive at random and differ in length."""
