import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import pytest
from hypothesis import settings

from fiqa_tf import Assessor
from fiqa_tf.imaging.decoding import decode
from fiqa_tf.imaging.sample import sample_portrait

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def portrait():
    return decode(sample_portrait()).pixels


@pytest.fixture(scope="session")
def assessor():
    return Assessor()


@pytest.fixture(scope="session")
def crop(assessor, portrait):
    return assessor.sight(portrait)[0].crop
