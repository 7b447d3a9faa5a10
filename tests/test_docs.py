from breastfusion.cli.main import main
from breastfusion.locations import resource_root
from tests.notice import NOTICE, notice


def test_the_manual_holds_the_shipped_models_figures(capsys):
    assert main(["benchmark"]) == 0
    printed = capsys.readouterr().out
    assert "AUC" in printed
    assert printed in (resource_root() / "docs/benchmarks.md").read_text("utf-8")


def test_the_notice_agrees_with_the_cards():
    assert NOTICE.read_text("utf-8") == notice(), "Run `python tests/notice.py`."
