import pytest

from modelport.verification.formulas import evaluate


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("past + length", 12),
        ("2*past - (-length)", 17),
        ("floor(length/2 - 1/2) + 1", 4),
        ("ceiling(past/2)", 3),
        ("length//2 + length % 2", 4),
        ("length/2", None),
        ("past + unknown", None),
        ("past/(length - 7)", None),
        ("batch size-1", None),
        ("print(past) + 1", None),
    ],
)
def test_the_value_of_a_dimension_that_is_named_by_a_formula(formula, expected):
    assert evaluate(formula, {"past": 5, "length": 7}) == expected
