"""Requests over time: their lengths, their bursts and the prefixes that they share."""
