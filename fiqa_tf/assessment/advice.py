"""What to tell the person in the photo, and whoever runs the camera, for each reason.

Left and right are the person's own. No sentence asks anyone to change their skin, eyes or religious dress.
"""

from typing import NamedTuple


class Advice(NamedTuple):
    person: str
    operator: str


_CENTRE = Advice(
    "Please move to the middle of the picture, with some room around your head.", "Aim the camera, or move it back."
)
_EVEN_LIGHT = Advice(
    "Please face the light, so that it falls evenly on you.",
    "Light both sides of the face; move away from side windows.",
)
_UNCOVER = Advice(
    "Please move your hand, or anything that you are holding, away from your face.",
    "Clear what stands between the camera and the face.",
)

ADVICE = {
    "no_face": Advice(
        "Please look at the camera, with your whole face in the picture.", "Check where the camera points."
    ),
    "unreadable": Advice(
        "This file cannot be read as a photo; please try another.", "Check how files are saved and sent."
    ),
    "too_large": Advice("This photo is too large; please send a smaller one.", "Lower the camera's resolution."),
    "rotated": Advice(
        "Please rotate the photo so that it is upright.", "Mount the camera upright, or keep the orientation tag."
    ),
    "pose": Advice("Please face the camera.", "Put the camera at eye level, where people look."),
    "expression": Advice("Please relax your face, without smiling.", "Ask for a neutral expression."),
    "under_exposed": Advice(
        "The picture is too dark; please move to a brighter place.", "Add light, or raise the exposure."
    ),
    "over_exposed": Advice(
        "The picture is too bright; please move out of the direct light.", "Soften the light, or lower the exposure."
    ),
    "side_lit": _EVEN_LIGHT,
    "back_lit": Advice(
        "Please turn round so that the light is in front of you, not behind.",
        "Point the camera away from windows and lamps.",
    ),
    "blur": Advice(
        "Please hold still while the camera focuses.", "Clean the lens, check the focus and steady the camera."
    ),
    "low_resolution": Advice(
        "Please move closer to the camera, or use a larger photo.", "Move the camera closer, or raise its resolution."
    ),
    "noise": Advice(
        "The picture is grainy; please move to a brighter place.", "Add light, so that the camera can lower its gain."
    ),
    "compression": Advice("Please use the original photo, not a compressed copy.", "Raise the JPEG quality."),
    "sunglasses": Advice("Please take off your sunglasses.", "Ask people to take off sunglasses."),
    "mask": Advice(
        "If you are wearing a protective mask, please lower it for the photo.", "Ask people to lower protective masks."
    ),
    "occlusion": _UNCOVER,
    "head_covering": Advice(
        "Head coverings worn for religious or medical reasons may stay on; please take off a cap or a sun hat.",
        "Ask people to take off caps and sun hats, and allow religious and medical head coverings.",
    ),
    "eyes_closed": Advice(
        "Please look at the camera, and try not to blink.", "Count down before the photo, and avoid glare."
    ),
    "mouth_open": Advice("Please close your mouth.", "Do not talk with people while the photo is taken."),
    "several_faces": Advice(
        "Please make sure that you are alone in the picture.", "Keep the queue out of the camera's view."
    ),
    "cut_off": _CENTRE,
    "background": Advice("Please stand in front of a plain background.", "Put up a plain backdrop."),
    "framing": Advice(
        "Please move so that your head fills most of the picture, with room on all sides.", _CENTRE.operator
    ),
    "colour": Advice("The camera's colours look off; please try in daylight or white light.", "Set the white balance."),
    "contrast": Advice(
        "The picture lacks contrast; please try in other light.", "Check the exposure and the lighting."
    ),
    "low_quality": Advice(
        "Please try again, facing the camera in good light.", "Compare the camera and the light with a better site's."
    ),
}


def pose_advice(angle: str, degrees: float) -> str:
    """Positive yaw points the nose to the image's right, which is the person's left."""
    little = " a little" if abs(degrees) < 45 else ""
    if angle == "yaw":
        return f"Please turn{little} to your {'right' if degrees > 0 else 'left'}."
    if angle == "pitch":
        return f"Please {'raise' if degrees > 0 else 'lower'} your chin{little}."
    return f"Please tilt your head{little} towards your {'left' if degrees > 0 else 'right'} shoulder."


def rotation_advice(turn: float) -> str:
    way = "half a turn" if abs(turn) == 180 else f"a quarter turn {'anticlockwise' if turn > 0 else 'clockwise'}"
    return f"Please rotate the photo {way}."
