"""Stand-ins for what CI has not got: a CUDA GPU, other hosts, and a cluster's file systems."""
