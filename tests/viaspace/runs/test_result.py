from matplotlib.figure import Figure

from viaspace.runs import Result


class Harvest(Result):
    def summary(self):
        return {"name": "$wheat", "tonnes": 2.5, "fields": [{"field": "north", "area": 3}], "years": [1, 2]}

    def describe(self):
        return "A harvest."


def test_any_result_has_tables_and_a_figure():
    tables = Harvest().tables()
    assert tables["fields"].to_dict("records") == [{"field": "north", "area": 3}]
    assert tables["summary"].to_dict("records") == [{"name": "$wheat", "tonnes": 2.5}]
    axes = Figure().add_subplot()
    assert Harvest().figure(axes) is axes.figure
    assert "north" in [cell.get_text().get_text() for cell in axes.tables[0].get_celld().values()]
