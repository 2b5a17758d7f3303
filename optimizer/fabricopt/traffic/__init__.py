"""Request traces: reading, summarising and embedding them, and the keys that state traffic."""
