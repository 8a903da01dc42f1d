import json
import shutil
from pathlib import Path

from tams.data import inspect


def test_one_set(make):
    make("d/cat/1.jpg", "d/dog/1.jpg")
    shutil.copy("d/cat/1.jpg", "d/dog/2.jpg")
    Path("d/cat/bad.jpg").touch()
    inspection = inspect("d")
    found = json.loads(json.dumps(inspection.as_dict()))
    assert (found["images"], found["classes"]) == (3, {"cat": 1, "dog": 2})
    assert found["skipped"] == [{"path": str(Path("d/cat/bad.jpg")), "reason": "empty file"}]
    assert found["duplicates"] == [[str(Path("d/cat/1.jpg")), str(Path("d/dog/2.jpg"))]]
    for words in "d: 3 images in 2 classes", "2  dog", "bad.jpg: empty file", "more than one class":
        assert words in inspection.as_text()


def test_two_sets(make):
    make("a/back_pack/1.jpg", "a/cat/1.jpg", "b/Back Pack/1.jpg", "b/owl/1.jpg")
    shutil.copy("a/back_pack/1.jpg", "b/Back Pack/2.jpg")
    inspection = inspect("a", "b")
    found = inspection.as_dict()
    assert (found["images"], found["second"]["images"]) == (2, 3)
    assert (found["classes_only_in_first"], found["classes_only_in_second"]) == (["cat"], ["owl"])
    assert found["images_in_both"] == [str(Path("b/Back Pack/2.jpg"))]
    assert "Classes only in b: owl" in inspection.as_text()


def test_an_unlabelled_set_lacks_no_classes(make):
    make("a/cat/1.jpg", "b/1.jpg")
    inspection = inspect("a", "b")
    assert inspection.as_dict()["classes_only_in_first"] == []
    assert "b: 1 image with no labels" in inspection.as_text()


def test_every_bad_file_is_listed_even_when_all_fail(make):
    for i in range(5):
        Path(f"{i}.jpg").touch()
    found = inspect(".").as_dict()
    assert (found["images"], len(found["skipped"])) == (0, 5)
    assert "Too many files" in found["notes"][0]
