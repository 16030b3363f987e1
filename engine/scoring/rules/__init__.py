"""Where the paths are sampled, and how the samples are summed."""

EVEN_RULES = ("eleuther", "dai")
