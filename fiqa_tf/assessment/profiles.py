"""The rules that a photo must meet."""

import difflib
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from fiqa_tf.assessment.components import COMPONENTS
from fiqa_tf.errors import UsageError

_HIGHEST = {
    "min_quality": 100,
    "max_yaw": 90,
    "max_pitch": 90,
    "max_roll": 180,
    "min_eye_distance": 10_000,
    "max_faces": 1000,
}


@dataclass(frozen=True)
class Profile:
    """The defaults are the `recognition` profile. Limits without a unit are probabilities, and 1 allows anything."""

    min_quality: float = 20
    max_yaw: float = 35  # degrees
    max_pitch: float = 30
    max_roll: float = 45
    min_eye_distance: float = 20  # pixels
    max_faces: float = 1000
    max_cut_off: float = 0.35  # the share of the face's box that lies outside the photo
    max_bad_light: float = 0.5
    max_expression: float = 1
    max_blur: float = 0.5
    max_noise: float = 0.5
    max_compression: float = 0.5
    max_sunglasses: float = 0.5
    max_mask: float = 0.5
    max_occlusion: float = 0.5
    max_head_covering: float = 1
    max_eyes_closed: float = 0.85
    max_mouth_open: float = 1
    components: dict[str, float] = field(default_factory=dict, hash=False)  # the lowest 0-100 value of each

    def __post_init__(self) -> None:
        if not isinstance(self.components, dict):
            raise UsageError("components must be a table of names and lowest values")
        for name in self.components:
            _check_name("component", name, COMPONENTS)
        limits = [(name, value, _HIGHEST.get(name, 1)) for name, value in vars(self).items() if name != "components"]
        for name, value, highest in limits + [(name, value, 100) for name, value in self.components.items()]:
            lowest = int(name == "max_faces")
            if isinstance(value, bool) or not isinstance(value, int | float) or not lowest <= value <= highest:
                raise UsageError(f"{name} must be a number from {lowest} to {highest}, not {value!r}")


def _check_name(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, list(known), 1)
        raise UsageError(
            f"unknown {kind} '{name}'; "
            + (f"did you mean '{close[0]}'?" if close else f"expected one of: {', '.join(known)}")
        )


PROFILES = {
    "recognition": Profile(),
    "passport": Profile(
        min_quality=30,
        max_yaw=10,
        max_pitch=12,
        max_roll=10,
        min_eye_distance=60,
        max_faces=1,
        max_cut_off=0.02,
        max_expression=0.5,
        max_eyes_closed=0.6,
        max_mouth_open=0.8,  # full lips, closed, can read as high as 0.5
        components={"BackgroundUniformity": 50},
    ),
}


def load_profile(profile: "str | Path | Profile") -> Profile:
    """A built-in profile by name, or a TOML file whose keys override those of its `base`."""
    if isinstance(profile, Profile):
        return profile
    if profile in PROFILES:
        return PROFILES[str(profile)]
    if not Path(profile).is_file():
        raise UsageError(f"profile '{profile}' is neither a TOML file nor one of: {', '.join(PROFILES)}")
    try:
        settings = tomllib.loads(Path(profile).read_text(encoding="utf-8-sig"))
        for name in settings:
            _check_name("key", name, ["base", *(entry.name for entry in fields(Profile))])
        base = str(settings.pop("base", "recognition"))
        _check_name("base", base, PROFILES)
        if isinstance(settings.get("components"), dict):
            settings["components"] = PROFILES[base].components | settings["components"]
        return replace(PROFILES[base], **settings)
    except (OSError, ValueError) as error:
        raise UsageError(f"{profile}: {error}") from error
