"""Model files: the .dpomdp and .pomdp text formats, and our own JSON."""
