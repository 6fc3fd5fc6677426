"""A trained model on disk: `config.json`, `weights.npz` for Keras, and `model.tflite` for scoring."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fiqa_tf
from fiqa_tf.errors import UsageError

FORMAT_VERSION = 1
CONFIG, WEIGHTS, TFLITE = "config.json", "weights.npz", "model.tflite"
SHIPPED = Path(fiqa_tf.__path__[-1]) / "checkpoints"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]

    @classmethod
    def open(cls, model: str | Path, detector: bool | None = None) -> "Checkpoint":
        """A shipped model by name, or any model by its folder. `detector` says which kind it must be."""
        shipped = sorted(path.parent.name for path in SHIPPED.glob(f"*/{CONFIG}"))
        folder = SHIPPED / model if model in shipped else Path(model)
        if missing := [name for name in (CONFIG, WEIGHTS, TFLITE) if not (folder / name).is_file()]:
            raise UsageError(
                f"model '{model}' is neither shipped ({', '.join(shipped)}) nor a folder that --mode=train has finished"
                + (f": it lacks {missing[0]}" if folder.is_dir() else "")
            )
        try:
            config = json.loads((folder / CONFIG).read_bytes())
            version = config["format_version"]
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{folder / CONFIG} is not a checkpoint's config: {error}") from error
        if version != FORMAT_VERSION:
            raise UsageError(f"{folder} has format {version}, and this release reads {FORMAT_VERSION}: upgrade fiqa_tf")
        if detector is not None and detector != (config["model"] == "detector"):
            raise UsageError(
                f"'{model}' is a {config['model']} model; expected a {'detector' if detector else 'quality model'}"
            )
        return cls(folder, config)

    @property
    def tflite(self) -> Path:
        return self.folder / TFLITE

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS
