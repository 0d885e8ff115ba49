"""Many runs, on local processes or a cluster, that survive being killed."""
