"""Where the paths are sampled, and how the samples are summed."""

AUTO = "auto"
QUICK = "quick"
EVEN_RULES = ("eleuther", "dai")
ALONG_INPUT = "gauss:5"  # what auto and quick mean for ig-input
