"""Choose an engine for a model and certify its answer."""
