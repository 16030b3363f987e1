"""The glossary that the help shows."""

FIRST_TERMS = {
    "score": "How much one neuron adds to the answer's probability. It shows influence, not where a fact is stored.",
    "threshold": "A prompt selects the neurons whose score is above this share of its top score. Also called t. "
    "Raise it for fewer, stronger neurons.",
    "P": "A fact keeps a neuron if over this share of its prompts select it, so that no one wording decides.",
}
TERMS = FIRST_TERMS | {
    "neuron": "One unit of a feed-forward layer. L8:1933 is unit 1933 of layer 8, both counted from 0.",
    "p": "The probability that the model gives the answer.",
    "n": "How many prompts or pairs a number rests on.",
    "prompt": "A sentence with [MASK] where the answer goes. Prompts that word one fact are its paraphrases.",
    "set": "A named list of prompts. Marked sets have a letter, and feed every chart in that order.",
    "group": "Some neurons of one model, saved under a name. The name can be typed wherever neurons can.",
    "tag": "A word on a set. Sets are listed under their first tag.",
    "pair, foil": "A prompt with a wrong answer, the foil, beside the right one.",
    "twin": "A prompt with one thing changed, such as its subject, so that the foil is its right answer.",
    "baseline": "What a neuron's activation is compared with: zero, its value in the twin, or its value when the "
    "subject's tokens are blanked.",
    "margin": "The log-probability of any right form less that of any foil.",
    "pool": "To line up the tokens of several prompts: by position, or by role, such as the subject's last token.",
    "trace": "To run the baseline with one of the prompt's own values put back, and see what share of the gap that "
    "restores.",
    "circuit": "A few neurons, each at one token. Faithfulness is the share of the margin that they keep alone, and "
    "completeness the share that is left without them.",
    "head": "One part of a layer's attention. H9:6 is head 6 of layer 9. Inspect or suppress it like a neuron.",
    "graph": "The edges by which heads, neurons and feed-forward blocks, such as M0, pass the prompt on to the answer. "
    "An edge into a head goes to its query (q), key (k) or value (v).",
    "neighbours": "Prompts of other facts, which an edit should leave alone. The neighbourhood is the share of them "
    "whose own answer stays likelier than the edit's new one.",
    "promotes": "The words whose logits a neuron raises most, if the layers after it are skipped. They depend "
    "on the prompt, and are often noise. ## marks a piece that continues a word.",
    "level": "The threshold up to which a neuron is kept. For one prompt, that is its share of the top score.",
    "Jaccard": "The neurons that two lists share, over those that either has: 1 if they are the same.",
    "chance": "What two random choices of as many neurons from the same layers would share.",
    "suppress, amplify": "To zero some neurons, or to double them, and see how the answer's probability changes.",
    "control": "The same test on random neurons, on the most active ones, or on unrelated facts. "
    "An effect means something only if it is larger than these.",
    "interval": "The range in which a number would likely fall with other prompts or facts of the same kind.",
    "scan": "One pass over some texts, which notes where each neuron is highest and lowest, and how often it is on.",
    "LAPE": "A way to select language neurons: those that are often on in a few languages, and seldom in the rest.",
    "steer": "To scale some neurons, or fix them at a value, at every token while the model writes.",
    "residual": "How far the scores miss the change that they should add up to. Near 0 is good.",
    "run": "One piece of work for the background worker. It goes on after you quit, and stays in the history.",
}
