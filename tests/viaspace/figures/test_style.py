import pytest

from viaspace.figures import style

PARTS = ["negative feedback loop", "transport into the nucleus {}", "degradation by the protease"]
CLASSES = [" + ".join(PARTS * 2).format(n, 0) for n in range(8)]


@pytest.mark.parametrize(
    "names",
    [
        [f"phosphorylation_of_site_{n}_by_the_kinase.Km" for n in (1, 2, 12)],
        [f"a_long_shared_start_{a}{'_' * 12}{b}{'_' * 30}{a}_and_a_shared_end" for a in "xy" for b in "xy"],
        ["k" * length for length in (5, 40, 41)],
    ],
)
def test_names_that_differ_get_labels_that_differ(names):
    assert len(set(style.distinct(names))) == len(names)


def test_a_label_shows_where_its_name_differs():
    first, second = style.distinct(f"phosphorylation_of_site_{n}_by_the_kinase.Km" for n in (1, 2))
    assert ("_1_" in first, "_2_" in second, len(first) <= style.LONGEST_LABEL) == (True, True, True)


@pytest.mark.parametrize("count", [1, 4, 8])
def test_a_legend_of_long_names_fits_the_room_that_is_kept_for_it(count):
    names = CLASSES[:count]
    top = style.legend_height(names)
    figure, (axes,) = style.panels(1, 1, style.WIDTH, 3 + top, top=top)
    style.legend(figure, names)
    figure.draw_without_rendering()
    (legend,) = figure.legends
    box, texts = legend.get_window_extent(), [each.get_text() for each in legend.get_texts()]
    assert len(set(texts)) == len(texts) == min(count, len(style.COLOURS) + 1)
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1
    assert axes.bbox.y1 <= box.y0 < box.y1 <= figure.bbox.y1
