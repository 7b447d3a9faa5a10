from breastfusion.cli.main import main
from breastfusion.locations import resource_root


def test_the_manual_holds_the_shipped_models_figures(capsys):
    assert main(["benchmark"]) == 0
    printed = capsys.readouterr().out
    assert "AUC" in printed
    assert printed in (resource_root() / "docs/benchmarks.md").read_text("utf-8")
