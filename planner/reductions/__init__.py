"""Turn one problem into another, and map the policy back."""
