"""The class names and factor names that data sets, models and results share."""

POSES = ("profile_left", "half_left", "frontal", "half_right", "profile_right")
POSE_BOUNDS = (-60.0, -20.0, 20.0, 60.0)  # degrees of yaw between one class and the next
EXPRESSIONS = ("neutral", "non_neutral")
ILLUMINATIONS = ("well_exposed", "over_exposed", "under_exposed")
CLASSES = {"pose": POSES, "expression": EXPRESSIONS, "illumination": ILLUMINATIONS}

# Side and back light leave the face, or half of it, in the dark: both count as `under_exposed`.
LIGHTINGS = (*ILLUMINATIONS, "side_lit", "back_lit")

# Probabilities; above 0.5 means present.
FLAGS = (
    "blur",
    "noise",
    "compression",
    "sunglasses",
    "mask",
    "occlusion",
    "head_covering",
    "eyes_closed",
    "mouth_open",
)

# What can cost a photo points, in the order of the model's `costs` output.
FACTORS = ("pose", "expression", "illumination", *FLAGS)

# Lid and lip gaps in units of the eye-to-chin distance, then the hidden shares of three regions.
SHAPES = ("eye_gap", "mouth_gap", "eyes_hidden", "mouth_hidden", "face_hidden")

# The face's outline runs from between the brows, round the image's left side to the chin, and back up.
OUTLINE_POINTS = 14
CHIN = OUTLINE_POINTS // 2
