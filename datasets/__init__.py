"""One tensorflow-datasets builder per data set. Import it as `fiqa_tf.datasets`."""

from pathlib import Path

from fiqa_tf.errors import UsageError

from .base import FacePhotos, Record
from .cfp import Cfp
from .demo import Demo
from .face_masks import FaceMasks
from .fairface import Fairface
from .lfw import Lfw
from .london import London
from .manifest import Manifest
from .multipie import Multipie
from .photo_folder import PhotoFolder

__all__ = ["Demo", "FacePhotos", "PhotoFolder", "Record", "locate"]

NAMED: dict[str, type[FacePhotos]] = {
    "fairface": Fairface,
    "london": London,
    "lfw": Lfw,
    "cfp": Cfp,
    "multipie": Multipie,
    "masks": FaceMasks,
}


def locate(dataset: str, data_dir: Path) -> tuple[type[FacePhotos], Path]:
    """The builder and the source of a data set given by name (found in `data_dir`) or by path."""
    if dataset in NAMED:
        builder = NAMED[dataset]
        for root in (data_dir / dataset, Path(dataset), data_dir):
            if builder.recognises(root):
                return builder, root
        raise UsageError(f"{dataset} is not in {data_dir / dataset}; get it from {builder.HOMEPAGE} or set --data_dir")
    root = Path(dataset)
    if root.is_file():
        return Manifest, root
    if not root.is_dir():
        raise UsageError(f"data set '{dataset}' is not a folder, a manifest or one of: {', '.join(NAMED)}")
    known = (builder for builder in NAMED.values() if builder.recognises(root))
    return next(known, PhotoFolder), root
