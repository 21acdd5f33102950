"""What the processor that kernels are compiled for can do."""

from numba import config
from numba.core.codegen import get_host_cpu_features

_enabled = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _enabled.split(",") if name.startswith("+"))

REGISTER_BYTES = 64 if "avx512bw" in FEATURES else 32 if "avx2" in FEATURES else 16
REGISTER_COUNT = 32 if FEATURES & {"avx512bw", "neon"} else 16
