"""How closely, and on how large a sample, numbers are compared."""

import os

import numpy as np

THOROUGH = bool(os.environ.get("KATTR_TEST_THOROUGH"))


def relative_error(scores, truth):
    return np.linalg.norm(scores - truth) / np.linalg.norm(truth)
