"""The exports of evaluation platforms, which all hold traces and assessments of them."""
