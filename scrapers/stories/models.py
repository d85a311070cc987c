"""Finds a sentence model in a folder, in the Hugging Face cache, or else on the hub."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

from nextpoll.errors import NextpollError
from nextpoll.stories.embedding import Encoder, ModelFiles
from scrapers.fetching.proxies import PROXY_VARIABLE

# The quickest first. These are the names that Xenova, Sentence Transformers and Optimum use.
_NETWORKS = [
    f"{folder}{name}.onnx"
    for name in ("model_quantized", "model_int8", "model_quint8_avx2", "model")
    for folder in ("onnx/", "")
]
_TOKENIZERS = ["tokenizer.json", "onnx/tokenizer.json"]
_POOLING = "1_Pooling/config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_NEEDS = "an ONNX file, such as onnx/model.onnx, or else its tokenizer.json"


def load_model(name: str, say: Callable[[str], None]) -> Encoder:
    """Load a model by its name on the hub, or by a folder's whole path."""
    if not all(map(find_spec, ("huggingface_hub", "onnx", "onnxruntime", "tokenizers"))):
        raise NextpollError(
            "The semantic method needs libraries that are not installed. "
            "Install nextpoll's 'semantic' extra."
        )
    if _HUB_NAME.fullmatch(name):
        files = cached_model(name) or _in_folder(_download(name, say))
    elif Path(name).is_dir():
        files = _in_folder(Path(name))
    else:
        raise NextpollError(
            f"The model {name!r} is neither a folder nor a name on the Hugging Face hub. "
            "Name another with --model."
        )
    if files is None:
        raise NextpollError(f"The model {name} lacks {_NEEDS}. Name another with --model.")
    return Encoder(name, files)


def _in_folder(folder: Path) -> ModelFiles | None:
    network, tokenizer, pooling = (
        next((folder / name for name in names if (folder / name).is_file()), None)
        for names in (_NETWORKS, _TOKENIZERS, [_POOLING])
    )
    return ModelFiles(network, tokenizer, pooling) if network and tokenizer else None


def cached_model(name: str) -> ModelFiles | None:
    """Look without asking the hub, so that a model stays as it is once it is here."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # No name that the hub allows, which the download will say.
        for tokenizer in _TOKENIZERS:
            if isinstance(path := try_to_load_from_cache(name, tokenizer), str):
                return _in_folder(Path(path.removesuffix(tokenizer)))
    return None


def _download(name: str, say: Callable[[str], None]) -> Path:
    from huggingface_hub import HfApi, constants, hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

    say(f"Downloading the model {name} from {constants.ENDPOINT}, once. No post is sent there.")
    try:
        with _hub_client():
            listed = HfApi().model_info(name, timeout=30).siblings or ()
            offered = {each.rfilename for each in listed}
            network = next((each for each in _NETWORKS if each in offered), None)
            tokenizer = next((each for each in _TOKENIZERS if each in offered), None)
            if not (network and tokenizer):
                raise NextpollError(
                    f"The model {name} lacks {_NEEDS}. Name an ONNX export of it with --model."
                )
            # The tokenizer comes last, as the sign that a download is whole.
            for file in (_POOLING, f"{network}_data", network, tokenizer):
                if file in offered:
                    path = str(hf_hub_download(name, file))
            return Path(path.removesuffix(tokenizer))
    except NextpollError:
        raise
    except Exception as error:  # Those of the hub's client, of its HTTP library and of the disk.
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise NextpollError(
                f"The hub has no model {name} that you may read, and there is no such folder. "
                "Check --model, or set HF_TOKEN for a private one."
            ) from None
        cause = " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
        raise NextpollError(
            f"The model {name} is not on this machine, and could not be downloaded ({cause}). "
            "Try again with a network, or name a folder that holds it with --model."
        ) from None


@contextmanager
def _hub_client() -> Iterator[None]:
    """Have the hub's client use nextpoll's proxy, report nothing home, and keep quiet."""
    from huggingface_hub import close_session, constants

    proxy = os.environ.get(PROXY_VARIABLE, "").strip()
    usual = {"https_proxy": proxy, "http_proxy": proxy, "no_proxy": ""} if proxy else {}
    with (
        patch.dict(os.environ, usual | {name.upper(): value for name, value in usual.items()}),
        patch.object(constants, "HF_HUB_DISABLE_TELEMETRY", True),
        patch.object(logging.getLogger("huggingface_hub"), "handlers", [logging.NullHandler()]),
    ):
        close_session()  # The next one reads the environment anew.
        yield
