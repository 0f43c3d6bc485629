from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import synshield

NOTEBOOK = Path(__file__).parents[1] / "examples" / "quickstart.ipynb"


def test_the_notebook_is_kept_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK, 4).cells)


@pytest.mark.download
def test_the_notebook_flips_a_pipeline_and_trains_a_sturdier_model(tmp_path):
    notebook = NotebookClient(nbformat.read(NOTEBOOK, 4)).execute(cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert "<mark>" in shown and "newly broken" in shown
    assert synshield.compare(tmp_path / "runs/pipeline", tmp_path / "runs/defended").difference > 0
