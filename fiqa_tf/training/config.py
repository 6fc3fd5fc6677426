"""What a training run is told, and each model's recipe."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from fiqa_tf.errors import UsageError


@dataclass(frozen=True)
class TrainConfig:
    """`docs/training.md` explains each field."""

    model: str = "compact"
    seed: int = 0

    datasets: tuple[str, ...] = ("demo",)
    data_dir: str = "data"
    negatives: tuple[str, ...] = ()
    scenes: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_examples: int = 0

    teachers: str = ""
    recognizers: tuple[str, ...] = ()
    recognizer_range: str = "0..255"
    faults: str = "mixed"
    copies: int = 6
    quality_label: str = "auto"
    pose_penalty: float = 1.0
    level_groups: bool = True

    init: str = ""
    stem_weights: str = ""
    epochs: int = 20
    batch_size: int = 128
    optimizer: str = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    loss_weights: dict[str, float] = field(default_factory=dict)
    precision: str = "auto"

    @property
    def is_demo(self) -> bool:
        return self.datasets == ("demo",)

    def as_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))


RECIPES = {
    "compact": TrainConfig("compact", optimizer="muon", learning_rate=3e-3),
    "detector": TrainConfig("detector", optimizer="muon", learning_rate=3e-3, batch_size=64),
    "vector": TrainConfig("vector", faults="paper", quality_label="gallery", epochs=8, learning_rate=1e-4),
    "lstm": TrainConfig("lstm", epochs=30, batch_size=256, max_examples=30_000),
    "four_way_lstm": TrainConfig("four_way_lstm", epochs=30, batch_size=256, max_examples=30_000),
    "alexnet": TrainConfig("alexnet", epochs=30, batch_size=32, max_examples=30_000),
}
_CHOICES = {
    "faults": ("mixed", "paper"),
    "quality_label": ("auto", "mated", "gallery", "response", "norm", "likeness"),
    "optimizer": ("adam", "muon"),
    "precision": ("auto", "float32", "mixed_bfloat16"),
}
_POSITIVE = ("epochs", "batch_size", "copies", "learning_rate")
_FINE_TUNING_RATE = 3e-4


def resolve(given: dict[str, Any], file: str | None = None) -> TrainConfig:
    """The model's recipe, overridden by a JSON file, overridden by what was given."""
    settings = (_read(Path(file)) if file else {}) | given
    model = settings.get("model", "compact")
    if model not in RECIPES:
        raise UsageError(f"cannot train '{model}'; --model is one of: {', '.join(RECIPES)}. To tune one, use --init")
    recipe = RECIPES[model]
    for name, value in settings.items():
        _check(name, value, recipe)
    if settings.get("init"):
        recipe = replace(recipe, learning_rate=min(recipe.learning_rate, _FINE_TUNING_RATE))
    typed: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()
    }
    config = replace(recipe, **typed)
    if config.is_demo:
        config = replace(config, epochs=settings.get("epochs", 1 if model == "vector" else 10))
        config = replace(config, batch_size=settings.get("batch_size", 32), copies=settings.get("copies", 3))
    if not config.recognizers and (model != "detector" or config.exclude):
        config = replace(config, recognizers=("pixels" if config.is_demo else "facenet",))
    return config


def _read(file: Path) -> dict[str, Any]:
    try:
        settings = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {file}: {error}") from error
    if not isinstance(settings, dict):
        raise UsageError(f"{file} must hold a JSON object of training settings")
    return settings.get("training", settings)  # a checkpoint's config holds its run's


def _check(name: str, value: Any, recipe: TrainConfig) -> None:
    names = [entry.name for entry in fields(recipe)]
    if name not in names:
        raise UsageError(f"unknown training setting '{name}'; expected one of: {', '.join(names)}")
    kind = type(getattr(recipe, name))
    if type(value) not in {tuple: (list, tuple), float: (int, float)}.get(kind, (kind,)):
        raise UsageError(f"{name} must be of type {'list' if kind is tuple else kind.__name__}, not {value!r}")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise UsageError(f"{name} is '{value}'; expected one of: {', '.join(_CHOICES[name])}")
    if name in _POSITIVE and value <= 0:
        raise UsageError(f"{name} must be above 0, not {value}")
