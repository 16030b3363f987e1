"""Which tokens' neurons move, and what they move from."""

ANSWER = "answer"
SUBJECT = "subject"
ALL = "all"
PLACES = (ANSWER, SUBJECT, ALL)
PLACE_WORDS = {ANSWER: "at the answer", SUBJECT: "at the subject", ALL: "at every token"}

ZERO = "zero"
TWIN = "twin"
BASELINES = (ZERO, TWIN, SUBJECT)

# What can be patched, with its name in words.
TOKEN_SITES = {"mlp": "feed-forward", "attention": "attention", "stream": "residual stream"}  # one token at a time
HEADS = "heads"  # one head at a time, at every token
SITES = TOKEN_SITES | {HEADS: "attention heads"}
# The longest prompt to score or trace by token. Memory grows with the tokens, and tracing with their square.
MOST_TOKENS = 512
