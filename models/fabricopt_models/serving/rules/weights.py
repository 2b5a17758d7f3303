"""Rules on which GPUs have a kernel for each way of storing the weights.

On NVIDIA's GPUs from Ampere on, vLLM's Marlin kernels widen every format as they read it. An
emulation, which writes a whole matrix out in BF16 at every step, does not count as a kernel.
"""

from fabricopt_models.serving import families
from fabricopt_models.serving.rules import (
    IN_SGLANG,
    IN_TRTLLM,
    IN_VLLM,
    SGLANG,
    TRTLLM,
    VLLM,
    EngineRule,
)
from fabricopt_models.serving.setting import ADA, AMPERE, BLACKWELL, HOPPER, Setting


def _vllm_emulates(setting: Setting) -> bool:
    """A model that is converted to FP4 for AMD's GPUs becomes MXFP4."""
    if setting.nvidia:
        return False
    if "nvfp4" in setting.schemes:
        return setting.as_published or not setting.has_fp4
    has_kernel = setting.has_fp4 or setting.family in families.VLLM_TRITON_MXFP4
    return "mxfp4" in setting.schemes and not has_kernel


def _sglang_lacks_fp8(setting: Setting) -> bool:
    scaled_by_tensor = setting.as_published and "fp8" in setting.schemes
    in_experts = setting.expert_scheme in ("fp8", "fp8-blocks")
    return setting.nvidia and setting.capability < ADA and (scaled_by_tensor or in_experts)


def _trtllm_lacks(setting: Setting) -> bool:
    least = {"bf16": 0, "fp8": ADA, "fp8-blocks": HOPPER, "int4": AMPERE}
    least |= {"mxfp4": HOPPER} if setting.family == "gpt_oss" else {}
    return any(
        each == "int8"
        or setting.capability < least.get(each, BLACKWELL)
        or (each == "int4" and setting.capability >= BLACKWELL)
        for each in setting.schemes
    )


WEIGHT_RULES: tuple[EngineRule[[Setting]], ...] = (
    EngineRule(
        "vllm-amd-fp4",
        VLLM,
        "AMD's GPUs only emulate NVFP4, and before the MI355X also MXFP4, except in gpt-oss and "
        "DeepSeek-V4",
        IN_VLLM("model_executor/layers/fused_moe/oracle"),
        "dtype",
        _vllm_emulates,
    ),
    EngineRule(
        "sglang-amd-fp4",
        SGLANG,
        "AMD's GPUs before the MI355X run FP4 only as NVFP4 in a dense model",
        IN_SGLANG("layers/quantization/petit.py")
        + "; "
        + IN_SGLANG("layers/quantization/mxfp4.py"),
        "dtype",
        lambda s: (
            not (s.nvidia or s.has_fp4) and ("mxfp4" in s.schemes or s.expert_scheme == "nvfp4")
        ),
    ),
    EngineRule(
        "sglang-microscaled",
        SGLANG,
        "on NVIDIA's GPUs, MXFP4 needs Hopper or later, and MXFP8 needs Blackwell or later",
        IN_SGLANG("layers/quantization/mxfp4.py") + "; " + IN_SGLANG("layers/quantization/fp8.py"),
        "dtype",
        lambda s: (
            s.nvidia
            and (
                ("mxfp4" in s.schemes and s.capability < HOPPER)
                or ("mxfp8" in s.schemes and s.capability < BLACKWELL)
            )
        ),
    ),
    EngineRule(
        "sglang-fp8-on-ampere",
        SGLANG,
        "Ampere runs neither FP8 experts nor an FP8 checkpoint without blocks",
        IN_SGLANG("layers/quantization/fp8.py")
        + "; "
        + IN_SGLANG("layers/quantization/modelopt_quant.py"),
        "dtype",
        _sglang_lacks_fp8,
    ),
    EngineRule(
        "sglang-int8-experts",
        SGLANG,
        "INT8 experts need one of NVIDIA's GPUs, and scales for groups of weights",
        IN_SGLANG("layers/quantization/compressed_tensors/compressed_tensors.py"),
        "dtype",
        lambda s: s.expert_scheme == "int8" and not (s.nvidia and s.stored.experts.block > 1),
    ),
    EngineRule(
        "trtllm-weights",
        TRTLLM,
        "FP8 needs Ada, or Hopper for blocks. FP4 and MXFP8 need Blackwell, though gpt-oss runs on "
        "Hopper. INT4 needs an earlier GPU, and there is no INT8",
        IN_TRTLLM("docs/source/features/quantization.md"),
        "dtype",
        _trtllm_lacks,
    ),
)
