"""The edges between the input, heads, feed-forward blocks, neurons and the answer.

The stream is a sum, so an edge is what one source adds to the copy of the stream that one target reads. Tensors have
a source or a target first: [nodes, rows, tokens, hidden]. Nothing has an entry for each edge but its score.
"""
