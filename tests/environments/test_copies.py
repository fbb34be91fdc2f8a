"""The copies and builds that are kept between runs."""

from perfcore.environments.copies import kept_folder


def test_filling_a_folder_may_need_any_others(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFCORE_HOME", str(tmp_path))
    (tmp_path / "projects").mkdir()

    def nested(depth):
        def fill(folder):
            below = int((nested(depth - 1) / "depth").read_text()) if depth else -1
            (folder / "depth").write_text(str(below + 1))

        return kept_folder(depth, tmp_path, fill)

    assert (nested(40) / "depth").read_text() == "40"
