"""What this process runs on and within: its limits, its GPUs and its batch job. Needs no torch."""
