"""Hugging Face's architectures, and the examples. Only the last test downloads a model."""

from pathlib import Path

import pytest
import torch
import transformers

import tilemul.torch

EXAMPLES = Path(__file__).parents[2] / "examples"
SIZES = {"vocab_size": 101, "num_hidden_layers": 2, "num_attention_heads": 3, "hidden_size": 42}


def small(family):
    config = transformers.AutoConfig.for_model(family, **SIZES, **EXTRAS[family])
    kind = (
        transformers.AutoModelForSeq2SeqLM if family == "t5" else transformers.AutoModelForCausalLM
    )
    return kind.from_config(config).eval()


EXTRAS = {
    "gpt2": {"bos_token_id": 0, "eos_token_id": 0},
    "llama": {"intermediate_size": 77, "tie_word_embeddings": True},
    "t5": {"d_ff": 77, "num_decoder_layers": 2, "decoder_start_token_id": 0},
}


@pytest.mark.parametrize("family", EXTRAS)
def test_greedy_output_is_that_of_stock_f32(family):
    model, prompt = small(family), torch.randint(1, 101, (2, 7))
    options = {"max_new_tokens": 12, "do_sample": False, "pad_token_id": 0}
    options |= {"return_dict_in_generate": True, "output_logits": True}
    expected = model.generate(prompt, **options)
    report = tilemul.torch.convert(model)
    assert not report.skipped
    assert not any(
        type(m).__name__ == "Conv1D" or type(m) is torch.nn.Linear for m in model.modules()
    )
    result = model.generate(prompt, **options)
    assert torch.equal(result.sequences, expected.sequences)
    torch.testing.assert_close(result.logits, expected.logits)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@torch.no_grad()
def test_a_converted_model_is_saved_reloaded_and_compiled(family, tmp_path):
    from safetensors.torch import load_file

    model, other, prompt = small(family), small(family), torch.randint(1, 101, (1, 7))
    for each in (model, other):
        tilemul.torch.convert(each, "int4")
    model.save_pretrained(tmp_path)
    other.load_state_dict(load_file(tmp_path / "model.safetensors"))
    other.tie_weights()
    assert torch.equal(other(prompt).logits, model(prompt).logits)
    compiled = torch.compile(other, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(prompt, use_cache=False).logits, model(prompt).logits)


@torch.no_grad()
def test_t5_keeps_its_wide_layer_in_half_precision():
    model, tokens = small("t5").half(), torch.randint(1, 101, (1, 7))
    dense = model.encoder.block[0].layer[1].DenseReluDense
    dense.wo.float()
    tilemul.torch.convert(model)
    x = model.shared(tokens)
    assert dense(x).dtype == torch.float32
    assert torch.equal(torch.compile(dense, backend="aot_eager", fullgraph=True)(x), dense(x))


def test_column_parallel_example(python):
    local = ["--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1"]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 3, *local, *rendezvous]
    printed = python(*launch, EXAMPLES / "column_parallel.py", GLOO_SOCKET_IFNAME="lo")
    assert printed.count("of 3: the same bits") == 3


def test_language_model_example(python):
    brief = ["--rounds", 1, "--prompt-tokens", 32, "--perplexity-tokens", 128]
    printed = python(
        EXAMPLES / "language_model.py", *brief, "--variants", "stock-f32", "f32", "int8"
    )
    rows = [line.strip("| ").split(" | ") for line in printed.splitlines()[-3:]]
    (*_, memory, perplexity, _), unquantized, quantized = rows
    assert unquantized[-2:] == [perplexity, "yes"]
    assert float(quantized[-2]) == pytest.approx(float(perplexity), rel=0.15)
    assert float(quantized[-3]) < 0.7 * float(memory)
