"""Format version 1 in the terms of version 2.

`fast` had a second network for boxes, called `boxed`. The `prompt` model has taken its place.
"""

from collections.abc import Sequence
from typing import Any

_Json = dict[str, Any]

_NETWORK_ARGUMENTS = {"gate": "presence"}
_GRAPHS: dict[str, _Json] = {
    "network": {"role": "image"},
    "mask": {"role": "mask_head"},
    "crf": {"role": "refiner", "quantisable": False},
}


def model_from_version_1(old: _Json) -> _Json:
    """The single-region rule and the centre prior are dropped, so every lesion is reported."""
    graphs = _without(old.get("graphs", {}), "boxed")
    new = old | {
        "network": _network(old["network"]),
        "post_processing": _without(old["post_processing"], "single_region", "centred"),
        "graphs": {name: _GRAPHS[name] | {"files": files} for name, files in graphs.items()},
        "prompt_model": "prompt" if old["network"].get("boxed") else None,
        "ood_statistics": old.get("looks"),
    }
    return _without(new, "looks")


def run_from_version_1(old: _Json) -> _Json:
    """A run had one data set."""
    names = {"dataset": "root", "dataset_fingerprint": "fingerprint"}
    names |= {split: split for split in ("training", "validation", "held_out")}
    return _without(old, *names) | {
        "datasets": [{new: old[name] for name, new in names.items()}],
        "recipe": old["recipe"] | {"network": _network(old["recipe"]["network"])},
    }


def weights_from_version_1(weights: _Json) -> _Json:
    return {name: tensor for name, tensor in weights.items() if not name.startswith("boxed.")}


def optimizer_from_version_1(state: _Json, counts: Sequence[int]) -> _Json:
    """With the first `counts` parameters of each group, after which came those of `boxed`."""
    pairs = zip(state["param_groups"], counts, strict=True)
    groups = [group | {"params": group["params"][:count]} for group, count in pairs]
    kept = {index for group in groups for index in group["params"]}
    return {"param_groups": groups, "state": {n: s for n, s in state["state"].items() if n in kept}}


def _network(arguments: _Json) -> _Json:
    arguments = _without(arguments, "boxed")
    return {_NETWORK_ARGUMENTS.get(name, name): value for name, value in arguments.items()}


def _without(content: _Json, *keys: str) -> _Json:
    return {key: value for key, value in content.items() if key not in keys}
