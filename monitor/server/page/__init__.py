"""The live page: what it shows, and the work behind it that must not hold up an answer."""
