import re

import pytest

from fiqa_tf import UsageError
from fiqa_tf.workflows.report import report
from fiqa_tf.workflows.summary import wilson_interval
from tests.support import blurred, fiqa, save

ODD_SITE = "<b>Leeds & co"


@pytest.fixture
def collection(tmp_path, portrait):
    for site in ("Bath", ODD_SITE, "York"):
        for number in range(6):
            save(tmp_path / "photos" / site / f"{number}.jpg", blurred(portrait) if site == ODD_SITE else portrait)
    return tmp_path / "photos"


def named(page):
    return re.findall(r'class="fix"><b>(.*?)</b>.*?cause is <b>(.*?)</b>', page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("source", ["photos", "scores.csv", "scores.jsonl", "scores.parquet"])
def test_the_blurred_site_and_its_cause_are_named(tmp_path, collection, source):
    if source != "photos":
        fiqa("--input=photos", f"--output={source}", cwd=tmp_path)
    fiqa("--mode=report", f"--input={source}", "--output=report.html", cwd=tmp_path)
    assert named(tmp_path / "report.html") == [("&lt;b&gt;Leeds &amp; co", "blur")]
    assert not re.search("<img|<script|https?:", (tmp_path / "report.html").read_text(encoding="utf-8"))


def test_any_manifest_column_can_be_the_site(tmp_path, assessor, collection):
    rows = [f"{path};{'Kim' if ODD_SITE in str(path) else 'Lee'}" for path in collection.glob("*/*")]
    (tmp_path / "list.csv").write_text("\n".join(["File;Operator", *rows]))
    report(assessor, str(tmp_path / "list.csv"), tmp_path / "report.html", "Operator", thumbnails=True)
    assert named(tmp_path / "report.html") == [("Kim", "blur")]
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 12
    with pytest.raises(UsageError, match="no column 'date'"):
        report(assessor, str(tmp_path / "list.csv"), tmp_path / "report.html", "date")


def test_sites_that_differ_by_chance_are_not_named(tmp_path, assessor):
    rows = [f"s{site}/{n}.jpg,50,{'false,blur' if n < 8 + site else 'true,'}" for site in range(5) for n in range(100)]
    (tmp_path / "scores.csv").write_text("\n".join(["file,quality,accept,reasons", *rows]))
    report(assessor, str(tmp_path / "scores.csv"), tmp_path / "report.html")
    assert named(tmp_path / "report.html") == []


def test_wilsons_interval():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe's 1998 example
