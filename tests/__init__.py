import os

# The peer's stored scores carry the rounding of torch's AVX2 softmax, which its AVX-512 one does not share.
os.environ.setdefault("ATEN_CPU_CAPABILITY", "avx2")
