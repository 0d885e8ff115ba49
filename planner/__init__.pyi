from .policies.policy import Policy as Policy
