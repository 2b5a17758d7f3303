"""The time of one pass through all layers: a roofline per kind of kernel, plus communication."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from fabricopt_models.arrays import Floats
from fabricopt_models.serving.constants import ServingConstants
from fabricopt_models.serving.work import Values, Work

REFERENCE_FLOPS = 2e15
MOST_MATH_EFFICIENCY = 0.95
LAUNCH_KNEE = 4  # the host runs ahead of the GPU, so the slower of the two nearly sets the time


def experts_touched(experts: Values, top_k: Values, tokens: Floats) -> Floats:
    """The mean number of a layer's experts that these tokens reach, under uniform routing."""
    return np.asarray(experts * (1 - (1 - top_k / experts) ** tokens))


@dataclass(frozen=True)
class PassTime:
    dense_s: Floats
    attention_s: Floats
    experts_s: Floats
    overhead_s: Floats
    exposed_s: Floats

    @property
    def compute_s(self) -> Floats:
        return self.dense_s + self.attention_s + self.experts_s + self.overhead_s

    @property
    def total_s(self) -> Floats:
        return self.compute_s + self.exposed_s


class Forward:
    """One phase, prefill or decode, of many layouts."""

    def __init__(self, work: Work, fit: ServingConstants) -> None:
        self.work, self._fit = work, fit
        older_amd = work.amd * (1 - work.fp4_era)
        weight_rate = self._read_rate(fit.weight_read * fit.fp4_read**work.dense_four_bit_share)
        dense_math = fit.dense_math * fit.amd_fp8_era_math**older_amd
        self._dense_read_s = work.layer_bytes / weight_rate
        in_blocks = fit.block_scaled_math**work.block_scaled
        layer_math = dense_math * in_blocks * fit.widened_math**work.dense_widened_share
        self._dense_token_s = work.layer_flops / self._flop_rate(work.dense_rate, layer_math)
        self._dense_knee = fit.dense_knee * fit.trtllm_knee**work.trtllm
        self._head_read_s = work.head_bytes / self._read_rate(fit.weight_read)
        head_s = work.head_flops / self._flop_rate(work.bf16_rate, dense_math)
        self._head_request_s = head_s * (1 + work.draft_tokens)

        self._attention_request_s = self._cache_s() + self._state_s()

        native = 1 - work.experts_widened  # widening takes one kernel, whoever runs it
        native_amd = native * work.amd
        expert_read = fit.expert_read * fit.block_scaled_read**work.block_scaled
        expert_read = expert_read * fit.amd_fp8_era_expert_read ** (native_amd * older_amd)
        expert_math = fit.expert_math * in_blocks * fit.amd_expert_math**native_amd
        expert_math = expert_math * fit.trtllm_expert_math ** (native * work.trtllm)
        expert_math = expert_math * fit.widened_math**work.experts_widened
        narrowness = 1 + fit.half_speed_width / work.expert_width
        expert_rate = self._flop_rate(work.expert_rate, expert_math) / narrowness
        # Unpacking is work for the cores, so faster memory does not speed it up.
        widened_weights = work.experts_widened * work.expert_flops / 2
        unpack_s = widened_weights * fit.unpack_s * fit.amd_unpack**work.amd
        self._expert_read_s = np.maximum(work.expert_bytes / self._read_rate(expert_read), unpack_s)
        self._expert_token_s = work.expert_flops / expert_rate
        self._spread = fit.expert_spread * np.sqrt(2 * np.log(work.ep))  # the largest of `ep` loads
        self._skew = 1 + fit.expert_skew * np.log2(work.ep)

        self.fixed_s = _fixed_s(work, fit)
        batched_layer_s = fit.batched_layer_s + fit.tp_layer_s * np.log2(work.tp)
        batched_layer_s = batched_layer_s + (work.residual_streams > 1) * fit.stream_layer_s
        self._batched_s = work.layers * batched_layer_s * fit.trtllm_layer**work.trtllm
        self._request_s = _request_s(work, fit)
        # Each block reads and writes every further residual stream.
        passes = fit.activation_passes * fit.trtllm_passes**work.trtllm
        passes = passes + 4 * (work.residual_streams - 1)
        self._token_s = work.layers * passes * work.hidden_bytes / work.memory_rate
        # Every shard of an expert moves the whole hidden state, so sharding does not divide this.
        routed_s = work.routed_bytes / work.memory_rate
        self._permute_s = work.expert_layers * fit.routed_passes * routed_s
        self._halves = 1 + work.overlap
        # The largest stage sets the pace of a pipeline, and drafting adds layers.
        draft_layers = work.draft_tokens * fit.draft_layers * fit.trtllm_draft**work.trtllm
        layers = work.stage_stretch + draft_layers / work.layers
        self._stretch = layers * (1 + fit.pipeline_bubble * np.log2(work.pp))

    def time(self, requests: Floats, busy_share: Values = 1) -> PassTime:
        """The time of a pass in which this share of the attention ranks has so many requests."""
        work, fit = self.work, self._fit
        tokens = np.maximum(requests * work.tokens_per_request / self._halves, 1)
        repeats = self._halves * self._stretch  # overlap reads the weights once for each half
        dense_s = repeats * _knee(
            self._dense_read_s, self._dense_token_s * tokens, self._dense_knee
        )
        attention_s = self._stretch * self._attention_request_s * requests
        experts_s = repeats * self._experts_s(tokens * work.dp * busy_share)
        head_s = np.hypot(self._head_read_s, self._head_request_s * requests)
        batched_s = self._batched_s * tokens / (tokens + fit.batched_tokens)
        overhead_s = repeats * (self.fixed_s + batched_s + self._token_s * tokens)
        overhead_s = overhead_s + self._request_s * requests
        sending_s = repeats * reduce(np.minimum, (each.time_s(tokens) for each in work.traffic))
        cover_s = work.overlap * fit.overlap_cover * (dense_s + attention_s + experts_s)
        exposed_s = np.maximum(sending_s - cover_s, 0)
        dense_s = dense_s + head_s * (1 + work.draft_tokens)
        if np.any(work.prefill):
            gpu_s = dense_s + attention_s + experts_s + overhead_s + exposed_s
            special_s = (work.sparse_layers + work.recurrent_layers) * fit.special_launch_s
            host_s = work.prefill * (work.layers * fit.prefill_launch_s + special_s)
            overhead_s = overhead_s + _knee(gpu_s, host_s, LAUNCH_KNEE) - gpu_s
        return PassTime(dense_s, attention_s, experts_s, overhead_s, exposed_s)

    def _cache_s(self) -> Floats:
        """For one request."""
        work, fit = self.work, self._fit
        over_prompt = fit.prefill_attention_math / share_of_peak(
            work.attention_rate, 1, fit.peak_decay
        )
        math = np.where(work.prefill, over_prompt, fit.decode_attention_math)
        math_s = work.attention_flops / self._flop_rate(work.attention_rate, math)
        math_s = math_s + work.sparse_flops / self._flop_rate(work.sparse_rate, fit.sparse_math)
        cache_read = fit.cache_read * fit.latent_read ** (work.latent_layers > 0)
        return np.hypot(work.cache_bytes / self._read_rate(cache_read), math_s)

    def _state_s(self) -> Floats:
        """For one request. The chunks of a prompt wait for each other, however fast the GPU is."""
        work, fit = self.work, self._fit
        math_s = work.state_flops / self._flop_rate(work.bf16_rate, fit.recurrent_math)
        scanned = work.prefill * work.recurrent_layers * work.tokens_per_request
        read_s = work.state_bytes / self._read_rate(fit.cache_read)
        return np.asarray(np.hypot(read_s, math_s) + scanned * fit.scan_token_s)

    def _experts_s(self, tokens: Floats) -> Floats:
        """The experts' time on the busiest GPU, which all the others wait for."""
        work, fit = self.work, self._fit
        if not np.any(work.expert_layers):
            return np.zeros_like(tokens)
        held = work.experts / work.ep
        mean = experts_touched(work.experts, work.top_k, tokens**fit.routing_diversity) / work.ep
        touched = np.minimum(mean + self._spread * np.sqrt(mean * (1 - mean / held)), held)
        # Real tokens favour some experts, but we never predict less than uniform routing takes at
        # the rated bandwidth.
        uniform = experts_touched(work.experts, work.top_k, tokens) / work.ep
        least_s = uniform * work.expert_bytes / work.memory_rate
        read_s = np.maximum(touched * self._expert_read_s, least_s)
        routed = tokens * work.top_k / work.ep
        routed = routed * self._skew + self._spread * np.sqrt(routed)
        math_s = routed * self._expert_token_s
        return np.asarray(_knee(read_s, math_s, fit.expert_knee) + routed * self._permute_s)

    def _read_rate(self, efficiency: Values) -> Floats:
        stated = self.work.stated_memory_efficiency
        return self.work.memory_rate * np.where(stated, stated, efficiency)

    def _flop_rate(self, rating: Values, efficiency: Values) -> Floats:
        reached = share_of_peak(rating, efficiency, self._fit.peak_decay)
        stated = self.work.stated_flop_efficiency
        return rating * np.where(stated, stated, np.minimum(reached, MOST_MATH_EFFICIENCY))


def _fixed_s(work: Work, fit: ServingConstants) -> Values:
    """The small kernels of all layers."""
    routing_s = fit.expert_layer_s + work.block_scaled * fit.block_scaled_layer_s
    routing_s = routing_s + work.experts_widened * fit.widened_layer_s
    in_step_s = (work.dp > 1) * (fit.dp_layer_s + work.amd * fit.amd_dp_layer_s)
    total_s: Values = (
        work.layers * fit.layer_s * fit.amd_layer**work.amd
        + work.latent_layers * fit.latent_layer_s
        + work.sparse_layers * fit.sparse_layer_s
        + work.recurrent_layers * fit.recurrent_layer_s
        + work.split_layers * fit.split_layer_s
        + work.shared_layers * fit.shared_layer_s
        + work.expert_layers * (routing_s + in_step_s)
    )
    return total_s * fit.trtllm_layer**work.trtllm * fit.rack_layer**work.in_rack


def _request_s(work: Work, fit: ServingConstants) -> Values:
    """To schedule and sample one request. TensorRT-LLM checks its drafts on the GPU."""
    sampling_s = fit.logit_passes * work.logit_bytes / work.memory_rate
    checking_s = work.draft_tokens * (1 - work.trtllm) * fit.draft_request_s
    return fit.request_s + sampling_s * (1 + work.draft_tokens) + checking_s


def share_of_peak(rating: Values, efficiency: Values, decay: float) -> Values:
    """A higher peak is harder to reach: power and the other units do not keep up."""
    share: Values = efficiency * (rating / REFERENCE_FLOPS) ** -decay
    return share


def _knee(one_s: Floats, other_s: Values, sharpness: Values) -> Floats:
    """A roofline with a rounded corner: between the larger of two times and their sum."""
    return np.asarray((one_s**sharpness + other_s**sharpness) ** (1 / sharpness))
