from tools.benchmark.cases import CASES, CASES_BY_SECTION
from tools.benchmark.measurements import Measurement, MeasurementStore
from tools.benchmark.page import PAGE_PATH, render_page


def test_committed_page_equals_its_rendering():
    expected = render_page(MeasurementStore())
    assert PAGE_PATH.read_text("utf-8") == expected, "run python -m tools.benchmark --render"


def test_every_implementation_has_stored_measurement():
    store = MeasurementStore()
    for case in CASES:
        if case in CASES_BY_SECTION["serving"] and not store.get_results(case.name):
            continue  # The page shows these as not measured.
        assert list(store.get_results(case.name)) == list(case.implementations)


def test_save_results_records_the_hardware_of_each_case(tmp_path):
    path, results = (
        tmp_path / "measurements.json",
        {"kbtext": Measurement([1.5], 2, None, "", "", False)},
    )
    MeasurementStore(path).save_results("help", results, "first machine")
    MeasurementStore(path).save_results("small", results, "first machine")
    assert MeasurementStore(path).get_results("help") == results

    MeasurementStore(path).save_results("small", results, "second machine")
    store = MeasurementStore(path)
    assert store.get_results("help") == store.get_results("small") == results
    assert store.hardware == {"help": "first machine", "small": "second machine"}
