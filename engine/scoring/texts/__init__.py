"""Forward passes over plain text: tallies of activations, losses and steered continuations."""
