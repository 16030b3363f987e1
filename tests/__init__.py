import os

# The peer's stored scores carry the rounding of torch's AVX2 softmax, which its AVX-512 one does not share.
os.environ.setdefault("ATEN_CPU_CAPABILITY", "avx2")
# Tests run side by side, and torch's threads would spin against one another.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
