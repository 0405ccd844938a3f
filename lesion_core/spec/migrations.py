"""Format version 1 in the terms of version 2. Weights, graphs and checkpoints need no change."""

from typing import Any

_Json = dict[str, Any]

_NETWORK_ARGUMENTS = {"boxed": "box_prompt", "gate": "presence"}
_GRAPHS: dict[str, _Json] = {
    "network": {"role": "image"},
    "boxed": {"role": "prompt", "lazy": True},
    "mask": {"role": "mask_head"},
    "crf": {"role": "refiner", "quantisable": False},
}


def model_from_version_1(old: _Json) -> _Json:
    """The single-region rule and the centre prior are dropped, so every lesion is reported."""
    new = old | {
        "network": _network(old["network"]),
        "post_processing": _without(old["post_processing"], "single_region", "centred"),
        "graphs": {n: _GRAPHS[n] | {"files": files} for n, files in old.get("graphs", {}).items()},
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


def _network(arguments: _Json) -> _Json:
    return {_NETWORK_ARGUMENTS.get(name, name): value for name, value in arguments.items()}


def _without(content: _Json, *keys: str) -> _Json:
    return {key: value for key, value in content.items() if key not in keys}
