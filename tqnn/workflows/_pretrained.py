"""A model from Hugging Face, with the tokenizer or image processor that prepares its inputs.

Only transformers' own code runs, and weights come from safetensors or ONNX, never from a pickle.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tqnn.datasets import as_photograph, listed, quoted
from tqnn.models.hosts import Select
from tqnn.runtime import require

Encode: TypeAlias = Callable[[Any], dict[str, Any]]
"""From a text, or the path of a picture, to a batch of one row."""

_SAFE = {"trust_remote_code": False}
_TORCH_FILES = "model.safetensors", "model.safetensors.index.json"
_ONNX_FILES = "onnx/model.onnx", "model.onnx"
_MOST_TOKENS = 512


@dataclass(frozen=True, eq=False)
class Pretrained:
    """What a repository or a folder holds."""

    source: str
    """Its name or path."""
    config: Any
    kind: Any
    """The class of transformers that the config asks for."""
    model: Any
    """A torch module, or the path of an ONNX file."""

    @property
    def takes(self) -> str:
        return {"pixel_values": "pictures", "input_ids": "texts"}[self.kind.main_input_name]

    @property
    def has_head(self) -> bool:
        """Or else it is a bare encoder, which gives no logits."""
        return "For" in self.kind.__name__ or "Head" in self.kind.__name__

    @property
    def fills_masks(self) -> bool:
        return bool(self.kind.__name__.endswith("ForMaskedLM"))

    @property
    def continues(self) -> bool:
        """Whether it gives the next token."""
        return bool(self.kind.can_generate()) and not self.fills_masks

    @property
    def labels(self) -> list[str] | None:
        """The name of each class, if it puts a whole input into one."""
        named = self.kind.__name__.partition("For")[2]
        if not named.startswith(("SequenceClassification", "ImageClassification")):
            return None
        return [str(name) for _, name in sorted(self.config.id2label.items())]

    @property
    def regresses(self) -> bool:
        one_number = self.labels is not None and len(self.labels) == 1
        stated = getattr(self.config, "problem_type", None) == "regression"
        return not self.has_head or one_number or stated

    def output(self) -> tuple[Select, str]:
        """One vector for each input, whatever its size, and that vector in words."""
        if self.labels is not None:
            return "logits", "logits"
        if not self.has_head:
            return _mean_state, "last hidden state, averaged over positions"
        if self.continues:
            return _last_logits, "logits of the next token"
        return _middle_logits, "logits at the middle position" + ", masked" * self.fills_masks

    def encoder(self, texts: list[Any] | None = None) -> tuple[Encode, str]:
        """How an input is prepared, and that in words. If ``texts`` are given, all get the length
        of their longest. Otherwise none is padded, so that no padding is calibrated on."""
        import transformers

        if self.takes == "pictures":
            with _loading(f"the image processor of {self.source}"):
                auto = transformers.AutoImageProcessor
                processor = auto.from_pretrained(self.source, backend="pil", **_SAFE)
            return partial(self._picture, processor), "prepared by its image processor"
        with _loading(f"the tokenizer of {self.source}"):
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.source, **_SAFE)
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # It makes an empty one.
            raise ValueError(f"{self.source} has no tokenizer: save it there with save_pretrained")
        places = getattr(self.config, "max_position_embeddings", None) or _MOST_TOKENS
        most = min(tokenizer.model_max_length, max(places, 0) or _MOST_TOKENS, _MOST_TOKENS)
        options = {"truncation": True, "max_length": most}
        if texts is None:
            return partial(self._text, tokenizer, options), f"cut to at most {most} tokens"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        most = max(map(len, tokenizer(texts, **options)["input_ids"]))
        options |= {"max_length": most, "padding": "max_length"}
        return partial(self._text, tokenizer, options), f"cut or padded to {most} tokens"

    def _picture(self, processor: Any, path: Path) -> dict[str, Any]:
        picture = as_photograph(path)
        # A thin picture, once it is an array, could be taken to have its channels first.
        found = processor(np.array(picture), input_data_format="channels_last", return_tensors="np")
        return dict(found)

    def _text(self, tokenizer: Any, options: dict[str, Any], text: str) -> dict[str, Any]:
        in_graph = isinstance(self.model, Path) and getattr(self.config, "type_vocab_size", 0) > 1
        found = dict(
            tokenizer(text, return_tensors="np", return_token_type_ids=in_graph or None, **options)
        )
        if not (length := found["input_ids"].size):
            raise ValueError(f"the tokenizer of {self.source} finds no token in {quoted(text)}")
        if self.fills_masks and "padding" not in options:
            found["input_ids"][0, length // 2] = tokenizer.mask_token_id
        if self.config.is_encoder_decoder and self.labels is None:
            start = getattr(self.config, "decoder_start_token_id", None)
            found["decoder_input_ids"] = np.array([[start or 0]])
        return found


def _part(outputs: Any, name: str) -> Any:
    """A graph's lone output comes as it is."""
    return outputs if isinstance(outputs, np.ndarray) else outputs[name]


def _mean_state(outputs: Any) -> Any:
    """Positions lie after the channels of a convolution, and before those of a transformer."""
    state = _part(outputs, "last_hidden_state")
    return state.mean((2, 3) if state.ndim == 4 else 1)


def _last_logits(outputs: Any) -> Any:
    return _part(outputs, "logits")[:, -1]


def _middle_logits(outputs: Any) -> Any:
    if (logits := _part(outputs, "logits")).ndim == 4:
        return logits[:, :, logits.shape[2] // 2, logits.shape[3] // 2]
    return logits[:, logits.shape[1] // 2] if logits.ndim == 3 else logits


def load_pretrained(source: str) -> Pretrained:
    """From a folder that exists, or else from the hub."""
    local = Path(source).is_dir()
    absent = f"there is no file or folder {source}, and"
    if local and not Path(source, "config.json").is_file():
        raise ValueError(
            f"the folder {source} has no config.json: give one that save_pretrained wrote, or the "
            "model's own file"
        )
    purpose = f"the model in {source}" if local else f"{absent} a Hugging Face model of that name"
    require("torch", purpose, extra="transformers")
    transformers = require("transformers", purpose)
    try:
        transformers.utils.cached_file(source, "config.json")
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise FileNotFoundError(f"{absent} Hugging Face gave no such model: {cause}") from error
    with _loading(f"the config of {source}"):
        config = transformers.AutoConfig.from_pretrained(source, **_SAFE)
        named = (config.architectures or [None])[0]
        kind = (
            getattr(transformers, named, None)
            if named
            else transformers.MODEL_MAPPING[type(config)]
        )
    if not (isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)):
        raise ValueError(
            f"{source} is a {named}, which transformers {transformers.__version__} does not have, "
            "and tqnn runs no code from a repository. If you trust it, load it yourself, and pass "
            "the module to tqnn.analyze"
        )
    _check_inputs(source, kind)
    return Pretrained(source, config, kind, _weights(source, kind, config))


def held_pretrained(model: Any) -> Pretrained:
    """A module of transformers that a user has loaded. It knows where it came from."""
    if not model.name_or_path:
        raise ValueError(
            f"this {type(model).__name__} came from no name or folder, so it has no tokenizer or "
            "image processor: give data as (their output, y)"
        )
    _check_inputs(model.name_or_path, type(model))
    return Pretrained(model.name_or_path, model.config, type(model), model)


def _check_inputs(source: str, kind: Any) -> None:
    if kind.main_input_name not in ("pixel_values", "input_ids"):
        raise ValueError(
            f"{source} takes {kind.main_input_name}, and only pictures and texts are read from "
            "files: pass the module to tqnn.analyze, with a dict of its inputs as the data"
        )


def _weights(source: str, kind: Any, config: Any) -> Any:
    from transformers.utils import cached_file

    find = partial(cached_file, source, _raise_exceptions_for_missing_entries=False)
    with _loading(f"the weights of {source}"):
        name = next(filter(find, _TORCH_FILES + _ONNX_FILES), None)
        if name in _ONNX_FILES:
            find(f"{name}_data")  # A large graph has its weights beside it.
            return Path(find(name))
        if name is None:
            raise ValueError(
                "it has no model.safetensors or model.onnx, and tqnn opens no pickle, such as "
                "pytorch_model.bin. If you trust that, load it and call save_pretrained"
            )
        options = {"dtype": "float32", "use_safetensors": True, "output_loading_info": True}
        model, found = kind.from_pretrained(source, config=config, **options)
    if missing := sorted(found["missing_keys"]):
        message = f"{source} has no weights for {listed(missing)}, which are therefore random"
        warnings.warn(message, stacklevel=2)
    return model


@contextmanager
def _loading(what: str) -> Iterator[None]:
    """For a damaged or foreign file, the libraries raise nearly any type."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        if "trust_remote_code" in str(error):
            cause = "it needs code from its repository, and tqnn runs none"
        raise ValueError(f"{what} cannot be loaded: {cause}") from error
