"""Certified confidence intervals for a policy's value, from episodes of any other policy."""
