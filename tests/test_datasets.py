from pathlib import Path

import pytest
from fiqa_tf.datasets import Record, locate
from fiqa_tf.datasets.base import split_by_person
from hypothesis import given
from hypothesis import strategies as st

from fiqa_tf import UsageError
from tests.support import save


def listed(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    builder, source = locate(str(root), Path("data"))
    return builder.__name__, builder.records(source)


@given(st.lists(st.integers(0, 30), min_size=1))
def test_splits_never_share_a_person(people):
    records = split_by_person([Record(str(n), str(person)) for n, person in enumerate(people)])
    train, held_out = ({r.person for r in records if r.split == split} for split in ("train", "validation"))
    assert train
    assert not train & held_out
    assert bool(held_out) == (len(set(people)) > 1)


def test_multipie(tmp_path):
    files = [
        "session01/multiview/001/01/05_1/001_01_01_051_07.png",
        "session01/multiview/002/02/11_0/002_01_02_110_00.png",
    ]
    name, (gallery, other) = listed(tmp_path, *files, "session01/highres/001/001_01.jpg")
    assert (name, gallery.person, other.person) == ("Multipie", "001", "002")
    assert gallery.labels == {
        "pose": "frontal",
        "expression": "neutral",
        "illumination": "well_exposed",
        "gallery": "1",
    }
    assert other.labels == {
        "pose": "profile_right",
        "expression": "non_neutral",
        "illumination": "under_exposed",
        "gallery": "0",
    }


def test_london_keeps_the_test_portraits_out_of_training(tmp_path):
    name, records = listed(
        tmp_path, *(f"neutral_front/{n:03}_03.jpg" for n in range(1, 31)), "smiling_left_3quarter/001_07.jpg"
    )
    assert name == "London"
    assert {record.split for record in records if record.person in ("001", "025")} == {"validation"}
    assert (records[-1].labels["pose"], records[-1].labels["expression"]) == ("half_left", "non_neutral")


@pytest.mark.parametrize(
    ("file", "name", "person"),
    [
        ("lfw/Aaron_Eckhart/Aaron_Eckhart_0001.jpg", "Lfw", "Aaron_Eckhart"),
        ("Data/Images/007/profile/01.jpg", "Cfp", "007"),
        ("cfp-dataset/Data/Images/train/007/frontal/01.jpg", "Cfp", "007"),
    ],
)
def test_evaluation_sets_have_no_training_split(tmp_path, file, name, person):
    found, (record,) = listed(tmp_path, file)
    assert (found, record.person, record.split) == (name, person, "test")


def test_fairface_mends_ages_that_became_dates(tmp_path):
    for split, age in (("train", "03-Sep"), ("val", "Oct-19")):
        (tmp_path / f"fairface_label_{split}.csv").write_text(
            f"file,age,gender,race\n{split}/1.jpg,{age},Male,Indian\n"
        )
    _, records = listed(tmp_path)
    assert [(r.split, r.labels["age"], r.labels["group"]) for r in records] == [
        ("train", "3-9", "Indian"),
        ("validation", "10-19", "Indian"),
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file,person,split\na.jpg,ann,train\nb.jpg,ann,val\n", "'ann' is in both"),
        ("file,pose\na.jpg,sideways\n", "pose of a.jpg is 'sideways'"),
    ],
)
def test_a_faulty_manifest_names_its_cause(tmp_path, table, cause):
    (tmp_path / "m.csv").write_text(table)
    builder, source = locate(str(tmp_path / "m.csv"), tmp_path)
    with pytest.raises(UsageError, match=cause):
        builder.records(source)


def test_a_builder_is_a_tensorflow_data_set_that_follows_its_folder(tmp_path, crop):
    photos = [save(tmp_path / "in" / person / "1.jpg", crop) for person in ("ann", "bob", "cy")]
    builder_class, root = locate(str(tmp_path / "in"), tmp_path)
    builder = builder_class(root, tmp_path / "cache")
    builder.download_and_prepare()
    assert [example["photo"] for example in builder.as_dataset(split="train").as_numpy_iterator()] == [
        photos[0].read_bytes()
    ] * 2
    save(photos[0], crop // 2)
    assert builder_class(root, tmp_path / "cache").data_dir != builder.data_dir
