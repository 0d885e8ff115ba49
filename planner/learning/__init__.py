"""Learning by playing: one loop that fits, selects, plays and records, and the learners that run in it."""
