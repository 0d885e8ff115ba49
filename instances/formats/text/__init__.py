"""The .dpomdp and .pomdp formats, which share one grammar."""
