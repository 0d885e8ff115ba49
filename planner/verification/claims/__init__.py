"""One module for each group of claims. A claim is a function from a `Study` to its pending findings."""
