import dataclasses
import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import average_precision_score

from milsri_jax import report


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_the_area_under_the_curve_is_the_average_precision_with_ties(ax):
    rng = np.random.default_rng(0)
    labels = rng.random(300) < 0.2
    scores = np.round(rng.normal(size=300) + labels, 1)
    steps, _, dot = report.plot_precision_recall(labels, scores, ax, threshold=0.95).lines
    recall, precision = steps.get_data()
    assert steps.get_drawstyle() == "steps-pre"
    assert np.diff(recall) @ precision[1:] == pytest.approx(average_precision_score(labels, scores))
    listed = scores > 0.95
    assert dot.get_xydata()[0] == pytest.approx([listed[labels].mean(), labels[listed].mean()])


def test_a_timeline_has_each_shots_time_and_score(detector, new, ax):
    model = detector.by_event["fire"].model
    scores = (np.asarray(new.bags.features[3:8]) - model.centre) @ model.w + model.b
    bars = report.plot_timeline(detector.predict(new), "new_01", "fire", ax).patches
    assert [bar.get_x() for bar in bars] == pytest.approx(0.48 * np.arange(5))
    assert [bar.get_height() for bar in bars] == pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize("pairs", [[], [(0.5, 1, 0.7)], [(0.5, 1, 0.7), (0, 3, 0.2), (2, 0, 0.9)]])
def test_the_heat_map_puts_each_merit_at_its_pair(detector, ax, pairs):
    own = detector.by_event["fire"]
    settings = dataclasses.replace(own.settings, lam=0.5, gamma=1)
    own = own._replace(settings=settings, pair_merits=np.reshape(pairs, (-1, 3)))
    report.plot_search(dataclasses.replace(detector, by_event={"fire": own}), ax=ax)

    def pair_at(x, y):
        return float(ax.get_yticklabels()[y].get_text()), float(ax.get_xticklabels()[x].get_text())

    if not pairs:
        assert [text.get_text() for text in ax.texts] == ["No pair was validated"]
        return
    assert [(*pair_at(*text.get_position()), float(text.get_text())) for text in ax.texts] == pairs
    assert [pair_at(*map(round, frame.get_center())) for frame in ax.patches] == [(0.5, 1)]


def test_the_selection_is_a_share_of_each_class(detector, ax):
    own = detector.by_event["fire"]
    own = own._replace(model=own.model._replace(selected=np.array([[10, 200], [4, 150], [3, 50]])))
    lines = report.plot_selection(dataclasses.replace(detector, by_event={"a": own}), ax=ax).lines
    assert [list(line.get_ydata()) for line in lines] == [[1, 0.4, 0.3], [1, 0.75, 0.25]]


def test_the_kinds_show_the_thumbnail_of_the_shot_that_they_name(detector, training, ax):
    report.plot_shot_kinds(detector, training, "fire", ax, count=2)
    assert len(ax.child_axes) == 6
    for text, cell in zip(ax.texts, ax.child_axes, strict=True):
        name, shot = text.get_text().split(", shot ")
        row = training.bags.starts[training.ids.index(name)] + int(shot)
        assert cell.images[0].get_array().mean() == row


def test_names_are_not_read_as_maths_and_no_setting_changes(detector, new, ax, tmp_path):
    event = detector.events[1]
    before = dict(matplotlib.rcParams.copy().items())
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        report.plot_selection(detector, event, ax).figure.savefig(
            svg := io.StringIO(), format="svg"
        )
    assert "$\\costs$" in svg.getvalue()
    report.write_report(detector, new, tmp_path / "r.html", events=["fire"])
    assert dict(matplotlib.rcParams.copy().items()) == before


def test_without_axes_a_plot_opens_a_figure(detector):
    from matplotlib import pyplot

    ax = report.plot_search(detector, "fire")
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_bad_input_is_named(detector, new, ax):
    with pytest.raises(ValueError, match="expected one of fire"):
        report.plot_search(detector, ax=ax)
    with pytest.raises(ValueError, match="no video 'absent'"):
        report.plot_timeline(detector.predict(new), "absent", "fire", ax)
    with pytest.raises(ValueError, match="a positive"):
        report.plot_precision_recall([0, 0], [1, 2], ax)
    with pytest.raises(ValueError, match="not what the model was trained on"):
        report.plot_shot_kinds(detector, new, "fire", ax)
