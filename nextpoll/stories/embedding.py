"""Turns posts into vectors with a sentence model, through ONNX Runtime."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64

from nextpoll.errors import NextpollError
from nextpoll.stopwords import STOPWORDS
from nextpoll.stories.quantising import scaled_by_token
from nextpoll.stories.tokens import LINK_PATTERN, UNSPACED, normalised

# A row per post, of whole numbers up to 127. A post that the model cannot read has zeros.
Vectors = NDArray[np.int8]

# Raise it when the same model gives other vectors: stored ones are then made again.
_FORMAT = 1
_MAX_CHARACTERS, _MAX_TOKENS = 1000, 48
_TOKENS_PER_CALL = 384
_MOST_THREADS = 4
# A model does not know a language of which it misses this share of the words, or that it spells.
_UNKNOWN_SHARE, _TOKENS_PER_LETTER, _LETTERS_TO_TELL = 0.2, 0.75, 20
# What these have in common is the model's own bias. Without it, unrelated posts have a cosine near
# 0 in every model, so the grouper's bars carry over from one to the next.
_UNRELATED = """
Parliament debates pension reform|Striker scores twice in cup final|How to bake sourdough bread
Central bank holds interest rates|New phone has a larger battery|Actress wins award for debut film
Doctors test malaria vaccine|Heavy snow closes mountain pass|Museum shows medieval maps
Police arrest suspect after robbery|Airline orders forty jets|Teachers demand smaller classes
Telescope finds distant galaxy|Band announces summer tour|Farmers expect poor wheat harvest
Court overturns patent ruling|Happy birthday dear sister|Troops withdraw from border town
Rents keep rising downtown|Whales return to the bay|Novel tells story of exile
Software update fixes crash|Bishop opens new chapel|Designer presents autumn coats
Mayor loses election narrowly|Tired and stuck in traffic|Oil company cuts jobs
Best beaches for families|Puppy learns to swim|Runner breaks marathon record
Workers repair old bridge|Video game sequel delayed
"""


class ModelFiles(NamedTuple):
    """A model on disk. ``pooling`` is the file in which Sentence Transformers say how to pool."""

    network: Path
    tokenizer: Path
    pooling: Path | None


def sentences(texts: Sequence[str]) -> pl.Series:
    """Keep the words that say what each post is about, since every token costs the same time."""
    word = pl.element()
    words = (
        normalised(pl.col("text").str.head(_MAX_CHARACTERS))
        .str.replace_all(rf"{LINK_PATTERN}|(?:\b(?:RT|MT|via) )?@\w+(?:[.@-][a-zA-Z0-9]+)*", " ")
        .str.replace_all(r"(#\w*?\p{Ll})(\p{Lu})", "$1 $2")
        .str.extract_all(r"[\w--_]+(?:['’.,-][\w--_]+)*")
        .list.eval(word.filter(~word.str.to_lowercase().is_in(sorted(STOPWORDS))))
    )
    return pl.DataFrame({"text": texts}, {"text": pl.String}).select(words.list.join(" "))["text"]


class Encoder:
    """A loaded model. A post's vector does not depend on the posts that are embedded with it."""

    def __init__(self, name: str, files: ModelFiles) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It reads this once, as it loads.
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            described = files.tokenizer.read_text("utf-8-sig")
            tokenizer = tokenizers.Tokenizer.from_str(described)
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._unknown = self._unknown_token(json.loads(described)["model"])
            pooling = json.loads(files.pooling.read_bytes()) if files.pooling else {}
            self._takes_first = bool(pooling.get("pooling_mode_cls_token"))
            self._session = onnxruntime.InferenceSession(
                scaled_by_token(files.network), options, ["CPUExecutionProvider"]
            )
            unrelated = _UNRELATED.strip().replace("\n", "|").split("|")
            self._bias = self._run(self._tokens(unrelated)).mean(axis=0)
        except Exception as error:  # These libraries' errors have no common class.
            cause = " ".join(str(error).split())[:200].rstrip(".")
            raise NextpollError(
                f"{name} does not run as a sentence model: {cause}. Name another with --model."
            ) from None
        self.width = len(self._bias)
        digest = xxh3_64(f"{_FORMAT} {self._takes_first} {described}".encode())
        with files.network.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        # Vectors can be compared only with those of the same fingerprint.
        self.fingerprint = digest.intdigest() >> 1

    def embed(self, texts: Sequence[str]) -> Vectors:
        wording = sentences(texts)
        distinct = wording.unique(maintain_order=True)
        said, is_spaced = distinct.to_list(), ~distinct.str.contains(f"[{UNSPACED}]")
        tokens = self._tokens(said)
        known = [
            row
            for row, each in enumerate(zip(said, tokens, is_spaced, strict=True))
            if self._reads(*each)
        ]
        vectors = np.zeros((len(said), self.width), np.int8)
        if known:
            found = self._run([tokens[row] for row in known]) - self._bias
            largest = np.abs(found).max(axis=1, keepdims=True).clip(1e-9)
            vectors[known] = np.rint(found * 127 / largest)
        rows = {sentence: row for row, sentence in enumerate(said)}
        return vectors[[rows[sentence] for sentence in wording]]

    def _unknown_token(self, model: dict[str, Any]) -> int | None:
        written = model.get("unk_token")
        return self._tokenizer.token_to_id(written) if written else model.get("unk_id")

    def _tokens(self, said: Sequence[str]) -> list[list[int]]:
        return [list(self._tokenizer.encode(sentence).ids) for sentence in said]

    def _reads(self, sentence: str, tokens: list[int], is_spaced: bool) -> bool:
        """Tell whether the model knows the language. All texts in one that it lacks look alike."""
        if not sentence or sum(each == self._unknown for each in tokens) > _UNKNOWN_SHARE * len(
            tokens
        ):
            return False
        if not is_spaced or len(sentence) < _LETTERS_TO_TELL:
            return True
        start = sentence[:_MAX_TOKENS]
        pieces = self._tokenizer.encode(start, add_special_tokens=False).ids
        return len(pieces) <= _TOKENS_PER_LETTER * len(start)

    def _run(self, tokens: Sequence[list[int]]) -> NDArray[np.float32]:
        """Give unit vectors. Texts of one length go together, so that none needs padding."""
        by_length = defaultdict(list)
        for row, each in enumerate(tokens):
            by_length[len(each)].append(row)
        calls = [
            rows[start : start + _TOKENS_PER_CALL // length]
            for length, rows in by_length.items()
            for start in range(0, len(rows), _TOKENS_PER_CALL // length)
        ]
        # Half the cores, so that a poller beside it keeps its pace.
        with ThreadPoolExecutor(min(_MOST_THREADS, (os.cpu_count() or 1) // 2) or 1) as threads:
            done = list(threads.map(lambda rows: self._call([tokens[r] for r in rows]), calls))
        vectors: NDArray[np.float32] = np.concatenate(done)[np.argsort(np.concatenate(calls))]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return vectors

    def _call(self, tokens: Sequence[list[int]]) -> Any:
        ids = np.array(tokens, np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        wanted = {each.name for each in self._session.get_inputs()}
        outputs = [each.name for each in self._session.get_outputs()]
        output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        (states,) = self._session.run([output], {name: given[name] for name in wanted & set(given)})
        if states.ndim == 2:
            return states.astype(np.float32)
        return (states[:, 0] if self._takes_first else states.mean(axis=1)).astype(np.float32)
