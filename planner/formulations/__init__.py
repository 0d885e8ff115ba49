"""Planning problems written as mixed-integer programs."""
