"""Serving, request by request. It shares the model's step times and none of its queueing."""
