"""Training, evaluation and export."""

import os

# Otherwise PyTorch compiles some CUDA matrix products with Triton, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
# By default an idle OpenMP thread spins for 300,000 iterations. On shared cores that starves the
# thread that it is waiting for, and training takes tens of times as long.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")
# By default oneDNN caches buffers for 1,024 batch shapes, which takes gigabytes.
os.environ.setdefault("LRU_CACHE_CAPACITY", "8")
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
