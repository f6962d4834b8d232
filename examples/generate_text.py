"""Continues a text with distilgpt2. The model's cache of keys and values stays on the device.

pip install huggingface_hub 'tokenizers>=1'
python ../benchmarks/export_models.py . distilgpt2
python generate_text.py distilgpt2.onnx "The best way to learn a language is"
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from shaderir.graph import onnx_backend

END_OF_TEXT = 50256
LONGEST_TEXT = 1024  # Tokens. The model has no positions beyond.


def generate(decoder, prompt, count, choices, rng):
    """Yields up to `count` tokens, each drawn from the `choices` likeliest."""
    new = prompt
    for _ in range(min(count, LONGEST_TEXT - len(prompt))):
        mask = np.ones((1, decoder.length + len(new)), np.int64)
        logits = decoder.run(input_ids=np.int64([new]), attention_mask=mask)["logits"][0, -1]
        likeliest = np.argpartition(logits, -choices)[-choices:]
        token = int(likeliest[np.argmax(logits[likeliest] + rng.gumbel(size=choices))])
        if token == END_OF_TEXT:
            return
        yield token
        new = [token]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="the exported distilgpt2.onnx")
    parser.add_argument("prompt", nargs="?", default="The best way to learn a language is")
    parser.add_argument("--tokens", type=int, default=40, help="how many to add")
    parser.add_argument("--greedy", action="store_true", help="always take the likeliest token")
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download("distilbert/distilgpt2", "tokenizer.json")).compile()
    decoder = onnx_backend.prepare(arguments.model).decoder()
    tokens, shown = list(tokenizer.encode(arguments.prompt).ids) or [END_OF_TEXT], ""
    choices = 1 if arguments.greedy else 40
    for token in generate(decoder, list(tokens), arguments.tokens, choices, np.random.default_rng()):
        tokens.append(token)
        text = tokenizer.decode(tokens).rstrip(
            "\N{REPLACEMENT CHARACTER}"
        )  # A token may end inside a letter.
        print(text[len(shown) :], end="", flush=True)
        shown = text
    print()


if __name__ == "__main__":
    main()
