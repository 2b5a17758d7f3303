"""Megatron-Core's flags for the model, and for a trial of it on made-up data."""

from fabricopt.exports.launch.command import LaunchCommand
from fabricopt.exports.launch.megatron_layers import flag_list, layer_groups, windowed_layers
from fabricopt_models.llm import Llm
from fabricopt_models.llm.delta import GatedDeltaNet
from fabricopt_models.llm.groups import Recurrent, SoftmaxAttention, SparseAttention
from fabricopt_models.llm.latent import LatentAttention
from fabricopt_models.training.megatron_models import needs_hybrid_model
from fabricopt_models.training.order import index_sharing

TRIAL_STEPS = 50
# What the fused kernel of sparse attention is written for (`tilelang_dsa.py`).
SPARSE_KERNEL_DIMS, SPARSE_KERNEL_TOP_K = (576, 512), 64


def model_flags(command: LaunchCommand, llm: Llm, sequence: int) -> None:
    command.add("--num-layers", len(layer_groups(llm)))
    command.add("--hidden-size", llm.hidden)
    command.add("--ffn-hidden-size", llm.ffn_hidden)
    # Megatron-Core builds only models whose attention layers are alike but for their windows and
    # indexers, and whose recurrent layers are alike. It wants heads even if no layer attends.
    command.add("--num-attention-heads", (llm.attention or llm.groups)[0].heads)
    for attention in llm.attention[:1]:
        _attention(command, attention)
        _windows(command, llm, sequence)
    if not llm.attention:
        command.add("--kv-channels", llm.groups[0].value_dim)
    if llm.sparse:
        _sparse(command, llm, llm.sparse)
    for recurrent in llm.recurrent[:1]:
        _recurrent(command, llm, recurrent)
    _experts(command, llm)
    if llm.gated_ffn:
        command.add("--swiglu")
    if not llm.tied_embeddings:
        command.add("--untie-embeddings-and-output-weights")
    command.add("--vocab-size", llm.vocab)
    if len(llm.groups) > 1 and not needs_hybrid_model(llm):
        command.notes.append(
            "The design gives the number of layers of each kind, and the command spaces them "
            "evenly. To load a checkpoint, see that their order is the checkpoint's."
        )


def _attention(command: LaunchCommand, group: SoftmaxAttention) -> None:
    if isinstance(latent := group, LatentAttention):
        command.add("--multi-latent-attention")
        if latent.query_rank:
            command.add("--q-lora-rank", latent.query_rank)
        command.add("--kv-lora-rank", latent.kv_rank)
        command.add("--qk-head-dim", latent.nope_dim)
        command.add("--qk-pos-emb-head-dim", latent.rope_dim)
        command.add("--v-head-dim", latent.value_dim)
        command.add("--qk-layernorm")
        command.add("--kv-channels", latent.value_dim)  # or the heads must divide the hidden size
    else:
        command.add("--kv-channels", group.key_dim)
        if group.cached_heads < group.heads:
            command.add("--group-query-attention")
            command.add("--num-query-groups", group.cached_heads)
    if group.gated:
        command.add("--attention-output-gate")
    if group.sinks:
        command.add("--softmax-type", "learnable")


def _windows(command: LaunchCommand, llm: Llm, sequence: int) -> None:
    if any(windowed := windowed_layers(llm, sequence)):
        command.add("--window-size", f"{llm.window - 1},0")
        if not all(windowed):
            command.add("--window-attn-skip-freq", flag_list(windowed))


def _sparse(command: LaunchCommand, llm: Llm, sparse: SparseAttention) -> None:
    command.add("--experimental-attention-variant", "dsa")
    command.add("--dsa-indexer-n-heads", sparse.heads)
    command.add("--dsa-indexer-head-dim", sparse.head_dim)
    command.add("--dsa-indexer-topk", sparse.top_k)
    leading, period = index_sharing(llm)
    if period > 1:
        command.add("--dsa-indexer-topk-freq", period)
        command.add("--dsa-indexer-skip-topk-offset", leading)
    command.add("--dsa-indexer-use-sparse-loss")  # or the loss would take dense attention's time
    command.add("--no-rope-fusion")  # sparse attention refuses it
    dims = {each.decode_dims for each in llm.attention}
    if dims != {SPARSE_KERNEL_DIMS} or sparse.top_k % SPARSE_KERNEL_TOP_K:
        command.notes.append(
            "Megatron-Core has no fused kernel for sparse attention of these sizes, so it will "
            "take more time and memory than predicted."
        )


def _recurrent(command: LaunchCommand, llm: Llm, group: Recurrent) -> None:
    if not isinstance(group, GatedDeltaNet):
        command.add("--mamba-num-heads", group.heads)
        command.add("--mamba-head-dim", group.value_dim)
        command.add("--mamba-num-groups", group.key_heads)
        command.add("--mamba-state-dim", group.key_dim)
        return
    if not needs_hybrid_model(llm):
        linear = (isinstance(each, Recurrent) for each in layer_groups(llm))
        command.add("--experimental-attention-variant", "gated_delta_net")
        command.add("--linear-attention-freq", flag_list(linear))
    command.add("--linear-num-value-heads", group.heads)
    command.add("--linear-value-head-dim", group.value_dim)
    command.add("--linear-num-key-heads", group.key_heads)
    command.add("--linear-key-head-dim", group.key_dim)
    command.add("--linear-conv-kernel-dim", group.conv_kernel)


def _experts(command: LaunchCommand, llm: Llm) -> None:
    if experts := llm.experts:
        command.add("--num-experts", experts.count)
        command.add("--moe-router-topk", experts.top_k)
        if experts.top_k == 1:
            command.add("--moe-router-pre-softmax")  # or the router would get no gradient
        command.add("--moe-ffn-hidden-size", experts.ffn_hidden)
        if experts.shared_ffn_hidden:
            command.add("--moe-shared-expert-intermediate-size", experts.shared_ffn_hidden)
        if experts.latent:
            command.add("--moe-latent-size", experts.latent)
        if llm.dense_layers and not needs_hybrid_model(llm):
            command.add("--moe-layer-freq", f"([0]*{llm.dense_layers}+[1]*{experts.layers})")
        if experts.groups > 1:
            command.add("--moe-router-num-groups", experts.groups)
            command.add("--moe-router-group-topk", experts.top_groups)
        command.add("--moe-grouped-gemm")


def trial_flags(command: LaunchCommand, llm: Llm) -> None:
    """Set what the design does not specify, so that the command runs and can be timed."""
    command.add("--position-embedding-type", "rope")
    command.add("--normalization", "RMSNorm")
    command.add("--disable-bias-linear")
    command.add("--attention-dropout", 0)
    command.add("--hidden-dropout", 0)
    if llm.sparse:
        command.add("--dsa-indexer-loss-coeff", 0.01)  # or the indexer would get no gradient
    if llm.experts:  # made-up data would crowd a few experts
        command.add("--moe-router-force-load-balancing")
        command.notes.append(
            "It forces balanced routing, so expect steps without the design's time for uneven "
            "routing. Give `routing: real` in a measured row only for a run on real data."
        )
    command.add("--tokenizer-type", "NullTokenizer")
    command.add("--mock-data")
    command.add("--no-create-attention-mask-in-dataloader")  # it takes sequence x sequence bytes
    command.add("--lr", "1e-4")
    command.add("--train-iters", TRIAL_STEPS)
    command.add("--eval-iters", 0)
    command.add("--eval-interval", TRIAL_STEPS)
    command.add("--log-interval", 1)
    command.notes.append(
        f"It times {TRIAL_STEPS} steps on made-up data: for a real run, "
        "replace the flags from --position-embedding-type on with your recipe's."
    )
