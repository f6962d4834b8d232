"""Ranks sentences by how close they are in meaning to a question, with all-MiniLM-L6-v2 from the model hub.

    pip install huggingface_hub 'tokenizers>=1'
    python rank_sentences.py [QUESTION SENTENCE ...]

The first run downloads the model, which is 90 MB.
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

from shaderir.graph import onnx_backend

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TEXTS = [
    "How do I make my program run faster?",
    "The bakery opens at seven on weekdays.",
    "Profile the code, then optimize its slowest loop.",
    "She runs five kilometres every morning.",
    "Graphics cards can multiply large matrices quickly.",
]


def embed(texts):
    """A unit vector for each text: the mean of the model's output over the text's tokens."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    encodings = tokenizer.encode_batch(texts, padding=Padding())
    ids = np.int64([encoding.ids for encoding in encodings])
    mask = np.int64([encoding.attention_mask for encoding in encodings])

    model = onnx_backend.prepare(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    (states,) = model.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})

    sums = (states * mask[..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        sys.exit(__doc__)
    question, *sentences = sys.argv[1:] or TEXTS
    vectors = embed([question, *sentences])
    print(question)
    for score, sentence in sorted(zip(vectors[1:] @ vectors[0], sentences, strict=True), reverse=True):
        print(f"{score:6.2f}  {sentence}")
