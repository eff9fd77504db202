"""The shipped example: house sales in Ames, Iowa. See CREDIT.md beside the data."""

from pathlib import Path

from bootfit.contract.spec import Spec

NAME = "ames"
PATH = Path(__file__).with_name("ames.csv")
SPEC = Spec(formula="price ~ area * I(fireplaces > 0)", cluster="neighborhood", seed=333)
