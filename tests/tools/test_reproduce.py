from tools.reproduce.page import list_trials, render_files
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import Trial


def test_committed_files_equal_their_rendering():
    for path, content in render_files(ResultStore()).items():
        assert path.read_text("utf-8") == content, "run python -m tools.reproduce --render"


def test_every_trial_has_current_result():
    store = ResultStore()
    assert [trial.name for trial in list_trials() if not store.get_result(trial)] == []


def test_render_files_marks_missing_results(tmp_path):
    page, *_ = render_files(ResultStore(tmp_path)).values()
    assert "| `thesis/transe` | .196 | not run |" in page


def test_get_result_returns_none_after_settings_change(tmp_path):
    store = ResultStore(tmp_path)
    first, second = Trial("group/first", None, {"n3": 1e-7}), Trial("group/second", None)
    store.save_result(first, {"mrr": 0.12345678})
    store.save_result(second, {"mrr": 0.5})
    assert [path.name for path in tmp_path.iterdir()] == ["group.json"]
    assert (store.get_result(first)["mrr"], store.get_result(second)["mrr"]) == (0.123457, 0.5)
    assert store.get_result(Trial("group/first", None, {"n3": 2e-7})) is None
